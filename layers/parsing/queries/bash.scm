(comment) @comment

(function_definition name: (_) @name) @function
(program (variable_assignment name: (variable_name) @name) @value)
(program (declaration_command (variable_assignment name: (variable_name) @name)) @value)

(command_name (word) @call (#match? @call "^[A-Za-z_][A-Za-z0-9_:.-]*$"))

(command name: (_) @_loader . argument: (_) @module (#any-of? @_loader "source" "."))
