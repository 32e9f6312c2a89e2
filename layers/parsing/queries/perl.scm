[(comment) (pod)] @comment

(package_statement name: (_) @name (block) @body) @class
(package_statement name: (_) @name) @class @section
(subroutine_declaration_statement name: (_) @name) @function
(method_declaration_statement name: (_) @name) @function
(use_statement module: (_) @_pragma (#eq? @_pragma "constant") [
  (list_expression . (autoquoted_bareword) @name)
  (anonymous_hash_expression (list_expression (autoquoted_bareword) @name))]) @value
(source_file (expression_statement (assignment_expression left: (variable_declaration (_ (varname) @name)))) @value)
(ambiguous_function_call_expression function: (_) @_verb
  arguments: (list_expression . (_) @title . (anonymous_subroutine_expression body: (_) @body))
  (#any-of? @_verb "subtest" "describe" "it" "get" "post" "put" "del")) @block

(function_call_expression function: (_) @call)
(ambiguous_function_call_expression function: (_) @call)
(method_call_expression invocant: (_) @receiver method: (_) @call)

(use_statement module: (_) @module)
