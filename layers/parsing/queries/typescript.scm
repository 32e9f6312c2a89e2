(ambient_declaration . (_) @inner) @outer

(abstract_class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @class
(enum_declaration name: (_) @name) @class
(internal_module name: (_) @name) @class
(module name: (_) @name) @class
(type_alias_declaration name: (_) @name value: (object_type) @body) @class
(type_alias_declaration name: (_) @name) @value
(ambient_declaration (_ (variable_declarator name: (identifier) @name) @value))
(internal_module body: (_ (lexical_declaration (variable_declarator name: (identifier) @name) @value)))
(module body: (_ (lexical_declaration (variable_declarator name: (identifier) @name) @value)))

(function_signature name: (_) @name) @function
(method_signature name: (_) @name) @function
(abstract_method_signature name: (_) @name) @function
(public_field_definition name: (_) @name value: [
  (arrow_function body: (_) @body) (function_expression body: (_) @body)]) @function
(public_field_definition name: (_) @name value: (call_expression) @wrapped) @function
(public_field_definition name: (_) @name) @field
(interface_body (property_signature name: (_) @name) @field)
(type_alias_declaration value: [
  (object_type (property_signature name: (_) @name) @field)
  (intersection_type (object_type (property_signature name: (_) @name) @field))])
(enum_body [(property_identifier) @name @field (enum_assignment name: (_) @name) @field])
(required_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @name) @attribute

(extends_clause value: [(identifier) @base (member_expression object: (_) @receiver property: (_) @base)])
(implements_clause [
  (type_identifier) @base
  (nested_type_identifier name: (_) @base)
  (generic_type name: [(type_identifier) @base (nested_type_identifier name: (_) @base)])])
(extends_type_clause [
  (type_identifier) @base
  (nested_type_identifier name: (_) @base)
  (generic_type name: [(type_identifier) @base (nested_type_identifier name: (_) @base)])])
(nested_type_identifier module: (_) @receiver name: (_) @use)
(type_identifier) @use

(import_require_clause source: (_) @module)
