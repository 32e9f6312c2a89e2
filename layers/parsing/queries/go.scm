(comment) @comment
; The keyword belongs to a definition unless it opens a group.
((type_declaration . (_) @inner) @outer (#match? @outer "^type +[^( ]"))
((const_declaration . (const_spec) @inner) @outer (#match? @outer "^const +[^( ]"))
(var_declaration (var_spec) @inner) @outer

(function_declaration name: (_) @name) @function
(method_declaration
  receiver: (parameter_list (parameter_declaration type: [
    (pointer_type (_) @scope) (type_identifier) @scope (generic_type) @scope]))
  name: (_) @name) @function
(method_elem name: (_) @name) @function
(type_spec name: (_) @name type: [(struct_type (field_declaration_list) @body) (interface_type "{" @body)]) @class
(type_spec name: (_) @name) @class
(type_alias name: (_) @name) @value
(var_spec name: (identifier) @name (#eq? @name "_")) @skip
(var_spec name: (identifier) @name value: (expression_list . (func_literal body: (_) @body))) @function
(const_spec name: (identifier) @name (#not-eq? @name "_")) @value
(var_spec name: (identifier) @name) @value
(type_spec type: (struct_type (field_declaration_list (field_declaration name: (_) @name) @field)))
(const_spec name: (identifier) @exported (#match? @exported "^[A-Z]"))
(var_spec name: (identifier) @exported (#match? @exported "^[A-Z]"))
(call_expression function: [(identifier) @_verb (selector_expression field: (_) @_verb)]
  arguments: (argument_list . [(interpreted_string_literal) (raw_string_literal)] @title (func_literal body: (_) @body))
  (#match? @_verb "^(Run|Describe|Context|When|It|Convey|Handle(Func)?|Route|Group|On|(?i:get|post|put|patch|delete))$")
) @block
; A route whose handler is named. A client's request looks alike, but its result is used.
(expression_statement (call_expression function: (selector_expression field: (_) @_verb)
  arguments: (argument_list . (interpreted_string_literal) @title . (_))
  (#match? @_verb "^(Handle(Func)?|Mount|Any|(?i:get|post|put|patch|delete))$") (#match? @title "^.([A-Z]+ )?/")) @block)

(call_expression function: [(identifier) @call (selector_expression operand: (_) @receiver field: (_) @call)])
(field_declaration !name type: [
  (type_identifier) @base (qualified_type name: (_) @base) (generic_type type: (type_identifier) @base)])
(interface_type (type_elem . [(type_identifier) @base (qualified_type name: (_) @base)] .))
(qualified_type package: (_) @receiver name: (_) @use)
((type_identifier) @use
  (#not-match? @use "^(any|bool|byte|error|rune|string|uintptr|(u?int|float|complex)[0-9]*)$"))

(import_spec path: (_) @module)
(import_spec name: (package_identifier) @alias path: (_) @module)
