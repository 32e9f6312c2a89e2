(comment) @comment

(function_statement (function_name) @name "{" @body) @function
(class_statement . (simple_name) @name "{" @body) @class
(enum_statement (simple_name) @name "{" @body) @class
(class_method_definition (simple_name) @name "{" @body) @function
(class_property_definition (variable) @title) @field
(enum_member (simple_name) @name) @field
(program (statement_list (pipeline (assignment_expression (left_assignment_expression) @title) @value)))
(command command_name: (_) @_verb
  command_elements: (command_elements . (command_argument_sep) . (array_literal_expression) @title
    (array_literal_expression (unary_expression (script_block_expression) @body)))
  (#any-of? @_verb "Describe" "Context" "It" "Task")) @block

(command command_name: (command_name) @call)
(invokation_expression . (_) @receiver (member_name (simple_name) @call))
(class_statement ":" (simple_name) @base)
