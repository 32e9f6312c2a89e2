[(comment) (marginalia)] @comment

(create_table (object_reference schema: (_) @scope name: (_) @title) (column_definitions) @body) @class
(create_table (object_reference name: (_) @title) [(column_definitions) (keyword_as)] @body) @class
(create_view (object_reference schema: (_)? @scope name: (_) @title) (keyword_as) @body) @class
(create_materialized_view (object_reference schema: (_)? @scope name: (_) @title) (keyword_as) @body) @class
(create_type (keyword_type) . (object_reference schema: (_)? @scope name: (_) @title)) @class
(create_function (object_reference schema: (_)? @scope name: (_) @title) . (function_arguments)
  (function_body) @body) @function
(create_procedure (object_reference schema: (_)? @scope name: (_) @title) (procedure_body) @body) @function
(create_trigger (object_reference name: (_) @title) . [(keyword_before) (keyword_after) (keyword_instead)]) @function
(create_index column: (_) @title) @key
(create_sequence (object_reference name: (_) @title)) @key
(create_schema (identifier) @title) @key
(alter_table (object_reference name: (_) @title)) @key
(column_definition name: (_) @title) @field

(invocation (object_reference name: (_) @call))
(object_reference name: (identifier) @use)
