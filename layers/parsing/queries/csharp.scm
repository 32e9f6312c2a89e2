(comment) @comment

(class_declaration name: (_) @name) @class
(struct_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @class
(enum_declaration name: (_) @name) @class
(record_declaration name: (_) @name (declaration_list) @body) @class
(record_declaration name: (_) @name) @class
(method_declaration name: (_) @name) @function
(constructor_declaration name: (_) @name) @function
(destructor_declaration name: (_) @name) @function
(local_function_statement name: (_) @name) @function
(operator_declaration operator: _ @name) @function
(conversion_operator_declaration "operator" @name) @function
(indexer_declaration "this" @name [(accessor_list) (arrow_expression_clause)] @body) @function
(property_declaration name: (_) @name [(accessor_list) (arrow_expression_clause)] @body) @function
(delegate_declaration name: (_) @name) @value
(field_declaration (modifier "const") (variable_declaration (variable_declarator name: (_) @name))) @value
(field_declaration (variable_declaration (variable_declarator name: (_) @name))) @field
(event_field_declaration (variable_declaration (variable_declarator name: (_) @name))) @field
(enum_member_declaration name: (_) @name) @field
(record_declaration (parameter_list (parameter name: (_) @name) @field))
(invocation_expression function: (member_access_expression name: (_) @_verb)
  arguments: (argument_list . (argument (string_literal) @title) (argument (lambda_expression body: (_) @body)))
  (#match? @_verb "^Map(Get|Post|Put|Patch|Delete)?$")) @block

(invocation_expression function: [
  (identifier) @call
  (generic_name (identifier) @call)
  (member_access_expression expression: _ @receiver name: [(identifier) @call (generic_name (identifier) @call)])
  (member_binding_expression "." @receiver name: [(identifier) @call (generic_name (identifier) @call)])])
(object_creation_expression type: [
  (identifier) @call (generic_name (identifier) @call) (qualified_name name: (identifier) @call)])
(base_list [
  (identifier) @base
  (generic_name (identifier) @base)
  (qualified_name name: [(identifier) @base (generic_name (identifier) @base)])
  (primary_constructor_base_type type: [(identifier) @base (generic_name (identifier) @base)])])
(attribute name: (identifier) @use)
(generic_name (identifier) @use)
(type_argument_list (identifier) @use)
(method_declaration returns: (identifier) @use)
(property_declaration type: (identifier) @use)
(parameter type: (identifier) @use)
(variable_declaration type: (identifier) @use)
(nullable_type type: (identifier) @use)
(array_type type: (identifier) @use)
(catch_declaration type: (identifier) @use)

(using_directive [(identifier) (qualified_name)] @module .)
