(mixin_statement name: (_) @title (block) @body) @function
(function_statement name: (_) @title (block) @body) @function
(declaration (property_name) @title (#match? @title "^[$]")) @field

(include_statement (identifier) @call)

(use_statement (string_value) @module)
