(comment) @comment

(rule (targets (word) @title) (#match? @title "^[.][A-Z_]+$")) @skip
(rule (targets (_) @title) (recipe)? @body) @function
(define_directive name: (_) @title value: (_) @body) @function
(variable_assignment name: (_) @title) @value
(shell_assignment name: (_) @title) @value

(prerequisites (word) @call)
(variable_reference (word) @use)

(include_directive filenames: (list (word) @module))
