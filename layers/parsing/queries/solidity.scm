(comment) @comment

(contract_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @class
(library_declaration name: (_) @name) @class
(struct_declaration name: (_) @name) @class
(enum_declaration name: (_) @name) @class
(function_definition name: (_) @name) @function
(modifier_definition name: (_) @name) @function
(constructor_definition "constructor" @name) @function
(fallback_receive_definition ["fallback" "receive"] @name) @function
(event_definition name: (_) @name) @function
(error_declaration name: (_) @name) @function
(constant_variable_declaration name: (_) @name) @value
(state_variable_declaration name: (_) @name) @field
(struct_member name: (_) @name) @field
(enum_value) @name @field

(call_expression function: (expression [(identifier) @call (member_expression object: (_) @receiver property: (_) @call)]))
(modifier_invocation . (identifier) @call)
(emit_statement name: (expression (identifier) @call))
(inheritance_specifier ancestor: (user_defined_type (identifier) @base))
(user_defined_type (identifier) @use)

(import_directive source: (_) @module)
