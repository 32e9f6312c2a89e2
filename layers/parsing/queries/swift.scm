(comment) @comment
(multiline_comment) @comment

(class_declaration name: (_) @name) @class
(protocol_declaration name: (_) @name) @class
(function_declaration name: (simple_identifier) @name) @function
(function_declaration name: _ @name (#match? @name "^[-+*/%=<>!&|^~?.]+$")) @function
(protocol_function_declaration name: (simple_identifier) @name) @function
(init_declaration "init" @name) @function
(deinit_declaration "deinit" @name) @function
(subscript_declaration "subscript" @name (computed_property) @body) @function
(property_declaration name: (pattern (simple_identifier) @name) computed_value: (_) @body) @function
(protocol_property_declaration name: (pattern (simple_identifier) @name)) @function
(typealias_declaration "typealias" . (type_identifier) @name) @value
(source_file (property_declaration name: (pattern (simple_identifier) @name)) @value)
(class_body (property_declaration name: (pattern (simple_identifier) @name)) @field)
(enum_class_body (property_declaration name: (pattern (simple_identifier) @name)) @field)
(enum_entry name: (_) @name) @field
(call_expression . (simple_identifier) @_verb
  (call_suffix (value_arguments . (value_argument (line_string_literal) @title)) (lambda_literal) @body)
  (#any-of? @_verb "describe" "context" "it")) @block

(call_expression . [
  (simple_identifier) @call
  (navigation_expression target: (_) @receiver suffix: (navigation_suffix suffix: (simple_identifier) @call))]
  (call_suffix . [(value_arguments . "(") (lambda_literal)]))
(inheritance_specifier (user_type (type_identifier) @base))
(type_identifier) @use

(import_declaration (identifier) @module)
