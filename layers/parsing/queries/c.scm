; C++ reads these patterns too, after its own.
(comment) @comment

(function_definition declarator: (_) @declarator) @function
(declaration declarator: (_) @declarator) @function
(preproc_function_def name: (_) @name value: (_) @body) @function
(type_definition type: [
  (struct_specifier body: (_) @body) (union_specifier body: (_) @body) (enum_specifier body: (_) @body)]
  declarator: (_) @declarator) @class
(struct_specifier name: (_) @name body: (_)) @class
(union_specifier name: (_) @name body: (_)) @class
(enum_specifier name: (_) @name body: (_)) @class
(type_definition declarator: (_) @declarator) @value
(preproc_def name: (_) @name value: (_)) @value
(declaration declarator: (init_declarator declarator: (_) @declarator)) @value
(field_declaration declarator: (_) @declarator) @field
(enumerator name: (_) @name) @field

(call_expression function: [
  (identifier) @call (field_expression argument: (_) @receiver field: (field_identifier) @call)])
(type_identifier) @use

(preproc_include path: (_) @module)
