(line_comment) @comment
(block_comment) @comment

(class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @class
(enum_declaration name: (_) @name) @class
(record_declaration name: (_) @name) @class
(annotation_type_declaration name: (_) @name) @class
(method_declaration name: (_) @name) @function
(constructor_declaration name: (_) @name) @function
(compact_constructor_declaration name: (_) @name) @function
(annotation_type_element_declaration name: (_) @name) @function
(field_declaration (modifiers "static" "final") declarator: (variable_declarator name: (_) @name)) @value
(constant_declaration declarator: (variable_declarator name: (_) @name)) @value
(field_declaration declarator: (variable_declarator name: (_) @name)) @field
(enum_constant name: (_) @name) @field
(record_declaration parameters: (_ (formal_parameter name: (_) @name) @field))

(method_invocation object: (_) @receiver name: (_) @call)
(method_invocation !object name: (_) @call)
(method_reference . (_) @receiver (identifier) @call .)
(object_creation_expression type: [
  (type_identifier) @call (generic_type (type_identifier) @call) (scoped_type_identifier (type_identifier) @call .)])
(superclass [
  (type_identifier) @base (generic_type (type_identifier) @base) (scoped_type_identifier (type_identifier) @base .)])
(type_list [
  (type_identifier) @base (generic_type (type_identifier) @base) (scoped_type_identifier (type_identifier) @base .)])
(marker_annotation name: (identifier) @use)
(annotation name: (identifier) @use)
((type_identifier) @use (#not-eq? @use "var"))

(import_declaration (scoped_identifier name: (_) @imported) @module .)
(import_declaration (_) @module . (asterisk))
