(comment) @comment
((unary_operator operator: "@" operand: (call target: (identifier) @_name)) @comment
  (#any-of? @_name "doc" "spec" "impl" "tag" "typedoc"))

(call target: (identifier) @_form (arguments . (alias) @name) (do_block) @body
  (#any-of? @_form "defmodule" "defprotocol" "defimpl")) @class
(call target: (identifier) @_form (#match? @_form "^def(p|macrop?|guardp?|delegate|np?)?$")
  (arguments . [
    (identifier) @name (call target: (identifier) @name)
    (binary_operator left: [(identifier) @name (call target: (identifier) @name)] operator: "when")])
  (do_block) @body) @function
(call target: (identifier) @_form (#match? @_form "^def(p|macrop?|guardp?|delegate|np?)?$")
  (arguments . [
    (identifier) @name (call target: (identifier) @name)
    (binary_operator left: [(identifier) @name (call target: (identifier) @name)] operator: "when")]
    (keywords)? @body)) @function
(unary_operator operator: "@" operand: (call target: (identifier) @_form (arguments (binary_operator
  left: [(identifier) @name (call target: (identifier) @name)]))
  (#any-of? @_form "type" "typep" "opaque" "callback" "macrocallback"))) @value
(unary_operator operator: "@" operand: (call target: (identifier) @name
  (#not-match? @name "^((module|type)?doc|spec|impl|(module)?tag|typep?|opaque|callback|behaviour|derive)$"))) @value
(call target: (identifier) @_form (arguments . (string) @title) (do_block) @body
  (#any-of? @_form "describe" "test" "property" "scope")) @block
(call target: (identifier) @_form (arguments . (string) @title . (alias))
  (#any-of? @_form "get" "post" "put" "patch" "delete" "live" "resources" "forward")) @block
(call target: (identifier) @_form (arguments . (atom) @title) (do_block) @body (#eq? @_form "pipeline")) @block
(call target: (identifier) @_form (arguments . (atom) @title)
  (#any-of? @_form "field" "belongs_to" "has_many" "has_one" "many_to_many" "embeds_one" "embeds_many")) @field
(call target: (identifier) @_form (#eq? @_form "defstruct") (arguments [
  (list (atom) @title @field) (list (keywords (pair key: (_) @title) @field)) (keywords (pair key: (_) @title) @field)]))

(call target: (identifier) @call
  (#not-match? @call "^(def[a-z]*|alias|import|use|require|if|case|cond|with|for|(module)?doc|spec|type|impl)$"))
(call target: (dot left: (_) @receiver right: (identifier) @call))
(binary_operator operator: "|>" right: (identifier) @call)

(call target: (identifier) @_form (arguments . (alias) @base) (#eq? @_form "use"))
(call target: (identifier) @_form (arguments . (alias) @module) (#any-of? @_form "alias" "import" "use" "require"))
(call target: (identifier) @_form (arguments . (dot left: (alias) @module right: (tuple (alias) @imported)))
  (#eq? @_form "alias"))
