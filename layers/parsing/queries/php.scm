(comment) @comment

(class_declaration name: (_) @name) @class
(interface_declaration name: (_) @name) @class
(trait_declaration name: (_) @name) @class
(enum_declaration name: (_) @name) @class
(function_definition name: (_) @name) @function
(method_declaration name: (_) @name) @function
(const_declaration (const_element . (name) @name)) @value
(property_declaration (property_element name: (variable_name (name) @name))) @field
(property_promotion_parameter name: (variable_name (name) @name)) @attribute
(enum_case name: (_) @name) @field
(assignment_expression left: (variable_name (name) @name)
  right: [(anonymous_function body: (_) @body) (arrow_function body: (_) @body)]) @function
(function_call_expression function: (name) @_verb
  arguments: (arguments . (argument [(string) (encapsed_string)] @title)
    (argument [(anonymous_function body: (_) @body) (arrow_function body: (_) @body)]))
  (#any-of? @_verb "describe" "it" "test" "add_action" "add_filter")) @block
([(scoped_call_expression scope: (_) @_router name: (_) @_verb
    arguments: (arguments . (argument [(string) (encapsed_string)] @title)
      (argument [(anonymous_function body: (_) @body) (arrow_function body: (_) @body)])))
  (member_call_expression object: (_) @_router name: (_) @_verb
    arguments: (arguments . (argument [(string) (encapsed_string)] @title)
      (argument [(anonymous_function body: (_) @body) (arrow_function body: (_) @body)])))] @block
  (#match? @_router "^(Route|Event|Artisan|[$](app|router|group))$")
  (#match? @_verb "^(get|post|put|patch|delete|any|group|listen|command)$"))
(scoped_call_expression scope: (name) @_router name: (_) @_verb
  arguments: (arguments . (argument [(string) (encapsed_string)] @title))
  (#eq? @_router "Route") (#match? @_verb "^(get|post|put|patch|delete|any|view|resource|apiResource)$")) @block

(function_call_expression function: [(name) @call (qualified_name (name) @call)])
(member_call_expression object: (_) @receiver name: (name) @call)
(nullsafe_member_call_expression object: (_) @receiver name: (name) @call)
(scoped_call_expression scope: (_) @receiver name: (name) @call)
(object_creation_expression [(name) @call (qualified_name (name) @call)])
(base_clause [(name) @base (qualified_name (name) @base)])
(class_interface_clause [(name) @base (qualified_name (name) @base)])
(use_declaration [(name) @base (qualified_name (name) @base)])
(named_type [(name) @use (qualified_name (name) @use)])
(attribute [(name) @use (qualified_name (name) @use)])
(class_constant_access_expression . [(name) @use (qualified_name (name) @use)])
(binary_expression "instanceof" right: [(name) @use (qualified_name (name) @use)])

(namespace_use_declaration (namespace_use_clause . [(name) @module (qualified_name (name) @imported) @module]))
(namespace_use_declaration (namespace_name) @module (namespace_use_group (namespace_use_clause . (_) @imported)))
(require_expression [(string) @module (encapsed_string) @module (_ [(string) (encapsed_string)] @module .)])
(require_once_expression [(string) @module (encapsed_string) @module (_ [(string) (encapsed_string)] @module .)])
(include_expression [(string) @module (encapsed_string) @module (_ [(string) (encapsed_string)] @module .)])
(include_once_expression [(string) @module (encapsed_string) @module (_ [(string) (encapsed_string)] @module .)])

(namespace_use_clause . (qualified_name (name) @imported) @module alias: (_) @alias)
