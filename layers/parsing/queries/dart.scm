[(comment) (documentation_comment)] @comment
(annotation) @decorator

(class_definition name: (_) @name) @class
(enum_declaration name: (_) @name) @class
(extension_declaration name: (_) @name) @class
(mixin_declaration (identifier) @name (class_body) @body) @class
(function_declaration signature: (_ name: (_) @name)) @function
(method_declaration signature: (method_signature [
  (function_signature name: (_) @name) (getter_signature name: (_) @name) (setter_signature name: (_) @name)
  (constructor_signature (identifier) @name . parameters: (_))
  (factory_constructor_signature (identifier) @name . (formal_parameter_list))])) @function
(declaration [
  (function_signature name: (_) @name) (getter_signature name: (_) @name)
  (_ (identifier) @name . (formal_parameter_list))]) @function
(type_alias "typedef" . (type_identifier) @name) @value
(static_final_declaration . (identifier) @name) @value
(declaration (initialized_identifier_list (initialized_identifier . (identifier) @name))) @field
(enum_constant name: (_) @name) @field
(method_invocation function: (identifier) @_verb
  arguments: (argument_part (arguments . (argument (string_literal) @title) (argument (function_expression body: (_) @body))))
  (#any-of? @_verb "group" "test" "testWidgets")) @block

(method_invocation function: [(identifier) @call (unconditional_assignable_selector . (_) @receiver (identifier) @call .)])
(superclass (type_identifier) @base)
(type_identifier) @use

(configurable_uri (uri) @module)
