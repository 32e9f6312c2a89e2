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
(field name: (identifier) @name) @field
(chunk (assignment_statement (variable_list . name: (dot_index_expression) @name)) @field)
(function_call name: (identifier) @_verb
  arguments: (arguments . (string) @title (function_definition (parameters) . _ @body))
  (#any-of? @_verb "describe" "context" "it" "test")) @block

(function_call name: [
  (identifier) @call
  (dot_index_expression table: (_) @receiver field: (_) @call)
  (method_index_expression table: (_) @receiver method: (_) @call)])

(function_call name: (identifier) @_loader arguments: (arguments . (string content: (_) @module))
  (#eq? @_loader "require"))
