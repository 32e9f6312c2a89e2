(comment) @comment
; `private def name`
(call !receiver arguments: (argument_list . [(method) (singleton_method)] @inner)) @outer

; An empty class or method has no body, so there the signature stops at `end`.
(class name: (_) @name !body "end" @body) @class
(module name: (_) @name !body "end" @body) @class
(method name: (_) @name !body "end" @body) @function
(singleton_method name: (_) @name !body "end" @body) @function
(class name: (_) @name) @class
(module name: (_) @name) @class
(method name: (_) @name) @function
(singleton_method name: (_) @name) @function
(assignment left: (constant) @name) @value
(call !receiver method: (_) @_macro arguments: (argument_list . (simple_symbol) @title
  (lambda body: (_) @body)) (#eq? @_macro "scope")) @function
(call !receiver method: (_) @_macro arguments: (argument_list . (simple_symbol) @title) block: (_) @body
  (#any-of? @_macro "scope" "define_method" "let" "let!" "subject")) @function
(call !receiver method: (_) @_macro arguments: (argument_list . (simple_symbol) @title . (_))
  (#any-of? @_macro "scope" "alias_method")) @function
(alias name: (_) @title) @function
(call !receiver method: (_) @_macro arguments: (argument_list (simple_symbol) @title)
  (#match? @_macro "^([cm]?attr_(reader|writer|accessor)|class_attribute|delegate)$")) @field
(call !receiver method: (_) @_macro arguments: (argument_list . [(simple_symbol) @title (pair key: (_) @title)])
  (#match? @_macro "^(has_(many|one|and_belongs_to_many)(_attached)?|belongs_to|enum|attribute|field)$")) @field
(call method: (_) @_verb
  arguments: (argument_list . [(string) (constant) (scope_resolution) (simple_symbol)] @title) block: (_) @body
  (#match? @_verb "^([xf]?(describe|context|it)|specify|test|should|feature|scenario|shared_(examples|context).*)$")
) @block
(call !receiver method: (_) @_verb
  arguments: (argument_list . [(string) @title (simple_symbol) @title (regex) @title (pair key: (_) @title)])
  block: (_) @body
  (#match? @_verb "^(get|post|put|patch|delete|namespace|resources?|task|factory|trait|on|Given|When|Then)$")) @block
; Rails' routes. A request in a test has no `to:`.
(call !receiver method: (_) @_verb arguments: (argument_list . (string) @title . (pair key: (_) @_option))
  (#any-of? @_verb "get" "post" "put" "patch" "delete" "match") (#eq? @_option "to")) @block
(call !receiver method: (_) @_verb arguments: (argument_list . (pair key: (string) @title value: (string)))
  (#any-of? @_verb "get" "post" "put" "patch" "delete" "match")) @block
(call !receiver method: (_) @_verb arguments: (argument_list . (simple_symbol) @title)
  (#any-of? @_verb "resource" "resources")) @block
(call method: (_) @_verb arguments: (argument_list . [(string) (simple_symbol)] @title) block: (_) @body
  (#eq? @_verb "create_table")) @block

(call receiver: (_) @receiver method: (_) @call)
(call !receiver method: (identifier) @call)
(body_statement (identifier) @call)
(superclass [(constant) @base (scope_resolution name: (_) @base)])
(call !receiver method: (identifier) @_mixer
  arguments: (argument_list [(constant) @base (scope_resolution name: (_) @base)])
  (#any-of? @_mixer "include" "extend" "prepend"))
(scope_resolution scope: (_) @receiver name: (_) @use)
(constant) @use

(call !receiver method: (identifier) @_loader arguments: (argument_list (string . (string_content) @module .) .)
  (#any-of? @_loader "require" "require_relative" "load" "autoload"))
