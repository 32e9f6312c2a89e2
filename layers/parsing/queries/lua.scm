(comment) @comment
(variable_declaration (assignment_statement) @inner) @outer

(function_declaration name: (_) @name !body "end" @body) @function
(function_declaration name: (_) @name) @function
(assignment_statement (variable_list . name: [(identifier) (dot_index_expression)] @name)
  (expression_list . value: (function_definition (parameters) . _ @body))) @function
(field name: (identifier) @name value: (function_definition (parameters) . _ @body)) @function
(assignment_statement (variable_list . name: (identifier) @name)
  (expression_list . (function_call name: (identifier) @_loader)) (#eq? @_loader "require")) @skip
(chunk (variable_declaration (assignment_statement (variable_list name: (identifier) @name))) @value)

(function_call name: [
  (identifier) @call
  (dot_index_expression table: (_) @receiver field: (_) @call)
  (method_index_expression table: (_) @receiver method: (_) @call)])

(function_call name: (identifier) @_loader arguments: (arguments . (string content: (_) @module))
  (#eq? @_loader "require"))
