(comment) @comment
(value_definition . (let_binding) @inner) @outer
(type_definition . (type_binding) @inner) @outer
(module_definition . (module_binding) @inner) @outer
(class_definition . (class_binding) @inner) @outer

(let_expression (value_definition (let_binding pattern: (value_name) @name) @skip))
(let_binding pattern: (value_name) @name (parameter)) @function
(let_binding pattern: (value_name) @name body: [(fun_expression) (function_expression)]) @function
(let_binding pattern: (value_name) @name) @value
(value_specification (value_name) @name) @function
(external (value_name) @name) @function
(method_definition (method_name) @name) @function
(type_binding name: (_) @name) @class
(module_binding (module_name) @name) @class
(module_type_definition (module_type_name) @name) @class
(class_binding (class_name) @name) @class
(exception_definition (constructor_declaration (constructor_name) @name)) @class
(constructor_declaration (constructor_name) @name) @field
(field_declaration (field_name) @name) @field

(application_expression function: (value_path (module_path (module_name) @receiver .)? (value_name) @call))
(type_constructor_path (type_constructor) @use)

(open_module module: (_) @module)
