[(line_comment) (block_comment)] @comment

(class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @class
(trait_declaration name: (_) @name) @class
(enum_declaration name: (_) @name) @class
(method_declaration name: (_) @name) @function
(constructor_declaration name: (_) @name) @function
(field_declaration (variable_declarator name: (_) @name)) @field
(enum_constant name: (_) @name) @field
; The blocks of Gradle and Jenkins.
(source_file (command_chain receiver: (identifier) @title . argument: (closure) @body) @block)
((expression_statement (method_invocation function: (_) @_verb arguments: (argument_list . (string_literal) @title)))
  @block . (expression_statement (closure) @body) @end (#match? @_verb "^(stage|task|tasks[.](register|named))$"))

(method_invocation function: [(identifier) @call (field_access object: (_) @receiver field: (_) @call)])
(command_chain receiver: (identifier) @call)
(superclass (type_identifier) @base)
(type_identifier) @use

(import_declaration name: (qualified_name (identifier) @imported .) @module)
