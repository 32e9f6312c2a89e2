(line_comment) @comment
(block_comment) @comment
; At the top of a file the grammar may read `@Name("argument")` as an expression of its own.
(source_file (annotated_expression) @decorator)

(class_declaration name: (_) @name [(class_body) (enum_class_body)] @body) @class
(class_declaration name: (_) @name) @class
(object_declaration name: (_) @name (class_body) @body) @class
(object_declaration name: (_) @name) @class
(function_declaration name: (_) @name (function_body) @body) @function
(function_declaration name: (_) @name) @function
(secondary_constructor "constructor" @name (block) @body) @function
(secondary_constructor "constructor" @name) @function
(type_alias type: (identifier) @name) @value
(source_file (property_declaration (variable_declaration (identifier) @name)) @value)
(class_body (property_declaration (modifiers (property_modifier)) (variable_declaration (identifier) @name)) @value)
(class_body (property_declaration (variable_declaration (identifier) @name)) @field)
(class_parameter ["val" "var"] (identifier) @name) @field
(enum_entry (identifier) @name) @field
(call_expression (call_expression . (identifier) @_verb (value_arguments . (value_argument (string_literal) @title)))
  (annotated_lambda) @body
  (#match? @_verb "^(describe|context|it|test|should|given|then|feature|scenario|route|get|post|put|patch|delete)$")
) @block
(call_expression . (string_literal) @title . (annotated_lambda) @body) @block

(call_expression . [(identifier) @call (navigation_expression . (_) @receiver (identifier) @call .)])
(delegation_specifier [
  (user_type (identifier) @base)
  (constructor_invocation (user_type (identifier) @base))
  (explicit_delegation (user_type (identifier) @base))] (#match? @base "^[A-Z]"))
(user_type (identifier) @use (#match? @use "^[A-Z]"))

(import (qualified_identifier) @module)
(import (qualified_identifier (identifier) @imported .) @module (#match? @imported "^[A-Z]"))

(import (qualified_identifier (identifier) @imported .) @module (identifier) @alias)
