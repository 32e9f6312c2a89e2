[(comment) (haddock)] @comment

(declarations [(signature name: (_) @name) (function name: (_) @name) (bind name: (_) @name)] @clause)
(class_declarations [(signature name: (_) @name) (function name: (_) @name) (bind name: (_) @name)] @clause)
(instance_declarations [(function name: (_) @name) (bind name: (_) @name)] @clause)
(data_type name: (_) @name "=" @body) @class
(data_type name: (_) @name) @class
(newtype name: (_) @name "=" @body) @class
(class name: (_) @name "where"? @body) @class
(instance name: (_) @name "where"? @body) @class
(type_synonym name: (_) @name) @class
(data_constructor constructor: [(record name: (_) @name) (prefix name: (_) @name)]) @field
(field name: (field_name) @name) @field

(apply function: [(variable) @call (qualified module: (module (module_id) @receiver .) id: (variable) @call)])
(name) @use

(import module: (_) @module)
