(template_declaration parameters: (_) . (_) @inner) @outer
(template_declaration (requires_clause) . (_) @inner) @outer
(friend_declaration (_) @inner) @outer
(linkage_specification body: (function_definition) @inner) @outer

; In a block, `Lock held(mutex);` makes an object, though it reads like a prototype.
(compound_statement (declaration declarator: (_) @declarator) @skip)
(class_specifier name: (_) @name body: (_)) @class
(namespace_definition name: (_) @name) @class
(function_definition declarator: (_) @declarator (field_initializer_list) @body) @function
(field_declaration declarator: (_) @declarator) @function
(function_definition declarator: (operator_cast type: (_) @name)) @function
(field_declaration (storage_class_specifier) declarator: (field_identifier) @name default_value: (_)) @value
(alias_declaration name: (_) @name) @value
(concept_definition name: (_) @name) @value

(call_expression function: [
  (template_function name: (_) @call)
  (field_expression argument: (_) @receiver field: (template_method name: (_) @call))
  (qualified_identifier scope: (_) @receiver name: [
    (identifier) @call (template_function name: (_) @call)])
  (qualified_identifier name: (qualified_identifier scope: (_) @receiver name: [
    (identifier) @call (template_function name: (_) @call)]))])
(new_expression type: [(type_identifier) @call (template_type name: (_) @call)])
(base_class_clause [
  (type_identifier) @base
  (template_type name: (_) @base)
  (qualified_identifier name: [(type_identifier) @base (template_type name: (_) @base)])])
(qualified_identifier scope: (_) @receiver name: [(type_identifier) @use (template_type name: (_) @use)])
