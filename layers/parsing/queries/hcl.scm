(comment) @comment

; Blocks are named as expressions refer to them: `var.size`, `module.db`, `aws_vpc.main`, `local.tags`.
(config_file (body (block . (identifier) @_type . (string_lit) @title . (block_start) @body
  (#eq? @_type "variable") (#set! scope "var")) @class))
(config_file (body (block . (identifier) @_type . (string_lit) @scope . (string_lit) @title (block_start) @body
  (#eq? @_type "data") (#set! scope "data")) @class))
(config_file (body (block . (identifier) . (string_lit) @scope . (string_lit) @title (block_start) @body) @class))
(config_file (body (block . (identifier) @scope . (string_lit) @title . (block_start) @body) @class))
(config_file (body (block . (identifier) @_type (body (attribute . (identifier) @name) @value)
  (#eq? @_type "locals") (#set! scope "local"))))
(config_file (body (block . (identifier) @_type (body (attribute . (identifier) @exported)) (#eq? @_type "locals"))))
(config_file (body (block . (identifier) @name (#eq? @name "locals")) @skip))
(config_file (body (block . (identifier) @name . (block_start) @body) @class))
(config_file (body (attribute . (identifier) @name) @key))
(block . (identifier) . (string_lit) @title . (block_start) @body) @field
(block . (identifier) @name . (block_start) @body) @field
(attribute . (identifier) @name) @field

((variable_expr) @receiver . (get_attr (identifier) @use) (#not-any-of? @receiver "each" "count" "path" "self"))

(attribute (identifier) @_name (expression (literal_value (string_lit) @module)) (#eq? @_name "source"))
