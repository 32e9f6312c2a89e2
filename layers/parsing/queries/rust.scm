(line_comment) @comment
(block_comment) @comment
(attribute_item) @decorator

(struct_item name: (_) @name body: (ordered_field_declaration_list) ";" @body) @class
(struct_item name: (_) @name) @class
(enum_item name: (_) @name) @class
(union_item name: (_) @name) @class
(trait_item name: (_) @name) @class
(mod_item name: (_) @name body: (_)) @class
(impl_item type: [
  (type_identifier) @name
  (scoped_type_identifier name: (_) @name)
  (generic_type type: [(type_identifier) @name (scoped_type_identifier name: (_) @name)])
  (reference_type type: [(type_identifier) @name (generic_type type: (type_identifier) @name)])]) @class
(impl_item type: (_) @name) @class
(function_item name: (_) @name) @function
(function_signature_item name: (_) @name) @function
(macro_definition name: (_) @name . ["{" "(" "["] @body) @function
(const_item name: (_) @name) @value
(static_item name: (_) @name) @value
(type_item name: (_) @name) @value
(field_declaration name: (_) @name) @field
(enum_variant name: (_) @name) @field

; Crates wrap whole items in macros such as `cfg_if!`, where the grammar sees only tokens.
(source_file (macro_invocation (token_tree . "{") @items))
(declaration_list (macro_invocation (token_tree . "{") @items))
(source_file (expression_statement (macro_invocation (token_tree . "{") @items)))
(ERROR (macro_invocation (token_tree . "{") @items))

(call_expression function: [
  (identifier) @call
  (field_expression value: (_) @receiver field: (field_identifier) @call)
  (scoped_identifier path: (_) @receiver name: (_) @call)])
(generic_function function: [
  (identifier) @call
  (field_expression value: (_) @receiver field: (field_identifier) @call)
  (scoped_identifier path: (_) @receiver name: (_) @call)])
(macro_invocation macro: [(identifier) @call (scoped_identifier path: (_) @receiver name: (_) @call)])
(macro_invocation (token_tree . "(" (identifier) @call . (token_tree . "(")))
(impl_item trait: [
  (type_identifier) @base
  (scoped_type_identifier name: (_) @base)
  (generic_type type: [(type_identifier) @base (scoped_type_identifier name: (_) @base)])])
(trait_item bounds: (trait_bounds [
  (type_identifier) @base (scoped_type_identifier name: (_) @base) (generic_type type: (type_identifier) @base)]))
(scoped_type_identifier path: (_) @receiver name: (_) @use)
((type_identifier) @use (#not-eq? @use "Self"))

(mod_item name: (_) @module !body)
(extern_crate_declaration name: (_) @module)
(use_declaration argument: [
  (identifier) @module
  (scoped_identifier path: (_) @module name: (_) @imported)
  (use_as_clause path: [(identifier) @module (scoped_identifier path: (_) @module name: (_) @imported)])
  (use_wildcard (_) @module)])
(scoped_use_list path: (_) @module list: (_) @group)
(scoped_use_list path: (_) @module list: (use_list [
  (identifier) @imported (use_as_clause path: (identifier) @imported)]))
(use_list [
  (scoped_identifier path: (_) @module name: (_) @imported)
  (use_as_clause path: (scoped_identifier path: (_) @module name: (_) @imported))
  (use_wildcard (_) @module)])

(use_as_clause path: (scoped_identifier path: (_) @module name: (_) @imported) alias: (_) @alias)
(scoped_use_list path: (_) @module list: (use_list (use_as_clause path: (identifier) @imported alias: (_) @alias)))
