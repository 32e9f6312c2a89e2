(comment) @comment

(function_declaration name: (_) @name) @function
(variable_declaration . (identifier) @name [
  (struct_declaration "{" @body) (enum_declaration "{" @body) (union_declaration "{" @body)
  (opaque_declaration "{" @body) (error_set_declaration "{" @body)]) @class
(variable_declaration . (identifier) @name (builtin_function (builtin_identifier) @_loader)
  (#eq? @_loader "@import")) @skip
(variable_declaration ["const" "var"] . (identifier) @name) @value
(container_field name: (_) @name) @field
(test_declaration [(string) (identifier)] @title (block) @body) @block

(call_expression function: [(identifier) @call (field_expression object: (_) @receiver member: (_) @call)])

(variable_declaration . (identifier) @alias
  (builtin_function (builtin_identifier) @_loader (arguments (string) @module)) (#eq? @_loader "@import"))
