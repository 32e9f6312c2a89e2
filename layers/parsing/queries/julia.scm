[(line_comment) (block_comment)] @comment
(source_file (string_literal) @comment)
(module_definition (string_literal) @comment)

(module_definition name: (_) @name . _ @body) @class
(_ (type_head [
  (identifier) @name (parametrized_type_expression . (identifier) @name)
  (binary_expression . [(identifier) @name (parametrized_type_expression . (identifier) @name)])]) . _ @body) @class
(_ (signature [
  (identifier) @name (call_expression . (_) @name) (typed_expression . (call_expression . (_) @name))
  (where_expression . [(call_expression . (_) @name) (typed_expression . (call_expression . (_) @name))])])
  . _ @body) @function
(assignment . [(call_expression . (_) @name) (where_expression . (call_expression . (_) @name))]
  . (operator) @body) @function
(const_statement (assignment . (identifier) @name)) @value
(struct_definition [(identifier) @name @field (typed_expression . (identifier) @name) @field])
(macrocall_expression (macro_identifier) @_macro (macro_argument_list . (string_literal) @title . (_) @body)
  (#any-of? @_macro "@testset" "@testitem")) @block

(call_expression . [(identifier) @call (field_expression value: (_) @receiver (identifier) @call .)])
(type_head (binary_expression (identifier) @base .))
(typed_expression (identifier) @use .)

(call_expression . (identifier) @_loader (argument_list (string_literal) @module) (#eq? @_loader "include"))
(using_statement [(identifier) @module (selected_import . (_) @module)])
