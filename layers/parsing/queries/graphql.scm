(comment) @comment

(type_definition (_ (name) @name [(fields_definition) (input_fields_definition) (enum_values_definition)] @body)) @class
(type_definition (_ (name) @name)) @class
(type_extension (_ (name) @name [(fields_definition) (input_fields_definition) (enum_values_definition)] @body)) @class
(operation_definition (name) @name (selection_set) @body) @function
(fragment_definition (fragment_name) @name (selection_set) @body) @function
(directive_definition (name) @name) @function
(field_definition (name) @name (arguments_definition)) @function
(field_definition (name) @name) @field
(input_fields_definition (input_value_definition (name) @name) @field)
(enum_value_definition (enum_value) @name) @field

(fragment_spread (fragment_name) @call)
(implements_interfaces (named_type) @base)
(named_type) @use
