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
