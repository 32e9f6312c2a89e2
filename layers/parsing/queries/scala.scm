(comment) @comment
(block_comment) @comment

(class_definition name: (_) @name) @class
(object_definition name: (_) @name) @class
(trait_definition name: (_) @name) @class
(enum_definition name: (_) @name) @class
(package_object name: (_) @name) @class
(given_definition name: (_) @name) @class
(function_definition name: (_) @name) @function
(function_declaration name: (_) @name) @function
(type_definition name: (_) @name) @value
(compilation_unit (val_definition pattern: (identifier) @name) @value)
(object_definition (template_body (val_definition pattern: (identifier) @name) @value))
(template_body [
  (val_definition pattern: (identifier) @name) (var_definition pattern: (identifier) @name)
  (val_declaration name: (_) @name)] @field)
(class_parameter name: (_) @name) @field
(simple_enum_case name: (_) @name) @field
(full_enum_case name: (_) @name) @field
(call_expression function: (call_expression function: (identifier) @_verb arguments: (arguments . (string) @title))
  arguments: (_) @body (#any-of? @_verb "test" "describe" "it" "property" "scenario" "feature")) @block
(infix_expression left: [(string) @title (infix_expression right: (string) @title)] operator: (_) @_verb
  right: (block) @body (#any-of? @_verb "in" "should" "must" "when" "can")) @block

(call_expression function: [(identifier) @call (field_expression value: (_) @receiver field: (_) @call)])
(generic_function function: [(identifier) @call (field_expression value: (_) @receiver field: (_) @call)])
(instance_expression [(type_identifier) @call (generic_type type: (type_identifier) @call)])
(extends_clause [
  (type_identifier) @base
  (stable_type_identifier (type_identifier) @base)
  (generic_type type: [(type_identifier) @base (stable_type_identifier (type_identifier) @base)])])
(type_identifier) @use

; The grammar has no node for the whole path, so it runs from @module to @last.
(import_declaration . (identifier) @module (identifier) @last @imported .)
(import_declaration . (identifier) @module .)
(import_declaration . (identifier) @module (identifier)? @last . (namespace_wildcard))
(import_declaration . (identifier) @module (identifier)? @last . [
  (as_renamed_identifier name: (_) @imported)
  (namespace_selectors [
    (identifier) @imported (arrow_renamed_identifier name: (_) @imported)
    (as_renamed_identifier name: (_) @imported)])])
