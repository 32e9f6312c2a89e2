; What JavaScript and TypeScript share.
(comment) @comment
(decorator) @decorator
(export_statement [declaration: (_) @inner value: (_) @inner]) @outer
(lexical_declaration . (variable_declarator) @inner) @outer
(variable_declaration . (variable_declarator) @inner) @outer

(class_declaration name: (_) @name) @class
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(method_definition name: (_) @name) @function
(export_statement "default" @name value: [
  (arrow_function body: (_) @body) (function_expression body: (_) @body)]) @function
(export_statement "default" @name value: (class body: (_) @body)) @class

(variable_declarator name: (identifier) @name value: [
  (arrow_function body: (_) @body) (function_expression body: (_) @body)
  (generator_function body: (_) @body)]) @function
(variable_declarator name: (identifier) @name value: (class body: (_) @body)) @class
(variable_declarator name: (identifier) @name value: (object [
  (method_definition) (pair value: [(arrow_function body: (statement_block)) (function_expression)])]) @body) @class
(pair key: [(property_identifier) (string)] @name value: [
  (arrow_function body: (statement_block) @body) (function_expression body: (_) @body)]) @function
(assignment_expression
  left: [(identifier) @name (member_expression object: (_) @scope property: (_) @name)]
  right: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @function
(assignment_expression
  left: (member_expression object: (_) @scope property: (_) @name) right: (class body: (_) @body)) @class

; A function in a wrapper, such as `memo(() => {...})`. Inside a function the same shape is usually a callback.
(export_statement (lexical_declaration (variable_declarator name: (identifier) @name value: (call_expression
  arguments: (arguments [
    (arrow_function body: (statement_block) @body) (function_expression body: (_) @body)]))) @function))
(program (lexical_declaration (variable_declarator name: (identifier) @name value: (call_expression
  arguments: (arguments [
    (arrow_function body: (statement_block) @body) (function_expression body: (_) @body)]))) @function))
(function_expression name: (_) @name) @function

(variable_declarator name: (identifier) @name value: (call_expression function: (identifier) @_loader
  (#eq? @_loader "require"))) @skip
(program (lexical_declaration (variable_declarator name: (identifier) @name) @value))
(program (variable_declaration (variable_declarator name: (identifier) @name) @value))
(export_statement declaration: (_ (variable_declarator name: (identifier) @name) @value))

(call_expression function: [(identifier) @call (member_expression object: (_) @receiver property: (_) @call)])
(new_expression constructor: [(identifier) @call (member_expression object: (_) @receiver property: (_) @call)])
(decorator [(identifier) @use (member_expression object: (_) @receiver property: (_) @use)])

(import_statement source: (_) @module)
(import_statement (import_clause [(identifier) @imported (named_imports (import_specifier name: (_) @imported))])
  source: (_) @module)
(export_statement source: (_) @module)
(export_statement (export_clause (export_specifier name: (_) @imported)) source: (_) @module)
(call_expression function: (import) arguments: (arguments . (string) @module))
(call_expression function: (identifier) @_loader arguments: (arguments . (string) @module) (#eq? @_loader "require"))
(variable_declarator
  name: (object_pattern [(shorthand_property_identifier_pattern) @imported (pair_pattern key: (_) @imported)])
  value: (call_expression function: (identifier) @_loader arguments: (arguments . (string) @module))
  (#eq? @_loader "require"))
