(comment) @comment
(line_continuation) @comment
(decorator) @decorator
(expression_statement . (string) @remark .)
(module (expression_statement (assignment left: (identifier) @_all right: (_) @remark (#eq? @_all "__all__"))))

(class_definition name: (_) @name) @class
(function_definition name: (_) @name) @function

(module (expression_statement (assignment left: (identifier) @name) @value))
(module (expression_statement (assignment left: (pattern_list (identifier) @name)) @value))
(module (if_statement (block (expression_statement (assignment left: (identifier) @name) @value))))
(module (try_statement (block (expression_statement (assignment left: (identifier) @name) @value))))
(module (type_alias_statement left: (type [(identifier) @name (generic_type (identifier) @name)])) @value)
(class_definition body: (block (expression_statement (assignment left: (identifier) @name) @field)))
(assignment left: (attribute object: (identifier) @_self attribute: (_) @name) (#eq? @_self "self")) @attribute

(call function: [(identifier) @call (attribute object: (_) @receiver attribute: (_) @call)])
(class_definition superclasses: (argument_list [
  (identifier) @base
  (attribute object: (_) @receiver attribute: (_) @base)
  (subscript value: [(identifier) @base (attribute object: (_) @receiver attribute: (_) @base)])]))
(decorator [(identifier) @use (attribute object: (_) @receiver attribute: (_) @use)])
(type [(identifier) @use (attribute object: (_) @receiver attribute: (_) @use) (generic_type (identifier) @use)])
(type (binary_operator [(identifier) @use (attribute object: (_) @receiver attribute: (_) @use)]))
(type (subscript [(identifier) @use (attribute object: (_) @receiver attribute: (_) @use)]))

(import_statement name: [(dotted_name) @module (aliased_import name: (_) @module)])
(import_from_statement module_name: (_) @module name: [(dotted_name) @imported (aliased_import name: (_) @imported)])
(import_from_statement module_name: (_) @module (wildcard_import))

(import_statement name: (aliased_import name: (_) @module alias: (_) @alias))
(import_from_statement module_name: (_) @module name: (aliased_import name: (_) @imported alias: (_) @alias))
