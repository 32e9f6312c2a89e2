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
(pair key: [(property_identifier) (string) (computed_property_name)] @name value: [
  (arrow_function body: (statement_block) @body) (function_expression body: (_) @body)]) @function
(assignment_expression
  left: [(identifier) @name (member_expression object: (_) @scope property: (_) @name)]
  right: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @function
(assignment_expression
  left: (member_expression object: (_) @scope property: (_) @name) right: (class body: (_) @body)) @class

; A function in a wrapper, such as `memo(() => {...})`.
(variable_declarator name: (identifier) @name value: (_) @wrapped) @function
(pair key: [(property_identifier) (string)] @name value: [(call_expression) (arrow_function)] @wrapped) @function
(assignment_expression
  left: (member_expression object: (_) @scope property: (_) @name) right: (call_expression) @wrapped) @function
(export_statement "default" @name value: (call_expression) @wrapped) @function
(function_expression name: (_) @name) @function

(call_expression arguments: (arguments . [(string) (template_string)] @title)) @registration
(call_expression
  arguments: (arguments . [(identifier) (member_expression) (regex) (array) (binary_expression)] @title
    [(arrow_function) (function_expression)])) @registration
(pair key: (property_identifier) @_key value: (string (string_fragment)) @title (#any-of? @_key "path" "url")) @route

(variable_declarator name: (identifier) @name value: (call_expression function: (identifier) @_loader
  (#eq? @_loader "require"))) @skip
(program (lexical_declaration (variable_declarator name: (identifier) @name) @value))
(program (variable_declaration (variable_declarator name: (identifier) @name) @value))
(export_statement declaration: (_ (variable_declarator name: (identifier) @name) @value))
(export_statement declaration: (_ (variable_declarator name: (object_pattern [
  (shorthand_property_identifier_pattern) @name (pair_pattern value: (identifier) @name)])) @value))
(program (lexical_declaration (variable_declarator
  name: (object_pattern [
    (shorthand_property_identifier_pattern) @name (object_assignment_pattern left: (_) @name)
    (pair_pattern value: [(identifier) @name (assignment_pattern left: (identifier) @name)])])
  value: (_) @_source (#not-match? @_source "^(await import|require)[(]")) @value))
(program (labeled_statement body: (expression_statement (assignment_expression left: (identifier) @name))) @value)
(program (expression_statement (assignment_expression
  left: (member_expression object: (_) @_owner property: (_) @name) right: (_) @_source
  (#any-of? @_owner "exports" "module.exports") (#not-match? @_source "^require[(]")) @value))

(pair key: [(property_identifier) (string) (number)] @name) @field
(assignment_expression left: (member_expression object: (this) property: (_) @name)) @attribute
; The state of a Vue component.
(method_definition name: (_) @_method (#eq? @_method "data")
  body: (_ (return_statement (object (pair key: (property_identifier) @name) @attribute))))

(export_statement !source (export_clause (export_specifier name: (_) @exported)))
(export_statement value: (identifier) @exported)
(assignment_expression left: (_) @_target (#eq? @_target "module.exports") right: [
  (identifier) @exported (object [(shorthand_property_identifier) @exported (pair value: (identifier) @exported)])])
(assignment_expression left: (_) @_target (#eq? @_target "module.exports") right: [
  (identifier) @main (function_expression name: (_) @main) (class name: (_) @main)
  (object (pair key: (property_identifier) @alias value: (identifier) @renamed))])

(call_expression function: [(identifier) @call (member_expression object: (_) @receiver property: (_) @call)])
(new_expression constructor: [(identifier) @call (member_expression object: (_) @receiver property: (_) @call)])
(decorator [(identifier) @use (member_expression object: (_) @receiver property: (_) @use)])

(import_statement source: (_) @module)
(import_statement (import_clause [(identifier) @imported (named_imports (import_specifier name: (_) @imported))])
  source: (_) @module)
(export_statement source: (_) @module)
(export_statement (export_clause (export_specifier name: (_) @imported)) source: (_) @module)
(call_expression function: (import) arguments: (arguments . (string) @module @loaded))
(call_expression function: (identifier) @_loader arguments: (arguments . (string) @module @loaded)
  (#eq? @_loader "require"))
(variable_declarator
  name: (object_pattern [(shorthand_property_identifier_pattern) @imported (pair_pattern key: (_) @imported)])
  value: (call_expression function: (identifier) @_loader arguments: (arguments . (string) @module))
  (#eq? @_loader "require"))

(import_statement (import_clause [(identifier) @default (namespace_import (identifier) @alias)]) source: (_) @module)
(import_statement (import_clause (named_imports (import_specifier name: (_) @imported alias: (_) @alias)))
  source: (_) @module)
(export_statement (export_clause (export_specifier name: (_) @imported alias: _ @alias)) source: (_) @module)
(export_statement (namespace_export (identifier) @alias) source: (_) @module)
(export_statement !source (export_clause (export_specifier name: (_) @renamed alias: _ @alias)))
(export_statement "default" @alias [
  (identifier) @renamed (function_declaration name: (_) @renamed) (class_declaration name: (_) @renamed)])
(variable_declarator
  name: [(identifier) @alias (object_pattern (pair_pattern key: (_) @imported value: (identifier) @alias))]
  value: (call_expression function: (identifier) @_loader arguments: (arguments . (string) @module))
  (#eq? @_loader "require"))
(variable_declarator name: (identifier) @alias value: (member_expression
  object: (call_expression function: (identifier) @_loader arguments: (arguments . (string) @module))
  property: (_) @imported) (#eq? @_loader "require"))
(assignment_expression left: (member_expression property: (_) @alias (#not-eq? @alias "exports"))
  right: (call_expression function: (identifier) @_loader arguments: (arguments . (string) @module))
  (#eq? @_loader "require"))
