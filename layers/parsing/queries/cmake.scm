[(line_comment) (bracket_comment)] @comment

(function_def (function_command (argument_list . (argument) @title)) (body) @body) @function
(macro_def (macro_command (argument_list . (argument) @title)) (body) @body) @function
(normal_command (identifier) @_command (argument_list . (argument) @title)
  (#match? @_command "(?i)^(project|add_(executable|library|custom_target))$")) @key
(normal_command (identifier) @_command (argument_list . (argument) @title)
  (#match? @_command "(?i)^(set|option)$")) @value

(normal_command (identifier) @call)

(normal_command (identifier) @_command (argument_list . (argument) @module) (#match? @_command "(?i)^include$"))
