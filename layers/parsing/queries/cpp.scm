(template_declaration parameters: (_) . (_) @inner) @outer
(template_declaration (requires_clause) . (_) @inner) @outer
(friend_declaration (_) @inner) @outer
(linkage_specification body: (function_definition) @inner) @outer

; Test macros read like a function without a type, or like a call that a block follows.
(function_definition !type declarator: (function_declarator declarator: (identifier) @_macro
  parameters: (parameter_list . (_) @scope . (parameter_declaration) @title .))
  (#match? @_macro "^(TEST|TYPED_TEST|GTEST_TEST|Test$|BENCHMARK_)")) @block
(function_definition !type declarator: (function_declarator declarator: (identifier) @_macro
  parameters: (parameter_list . (parameter_declaration) @title))
  (#match? @_macro "^(TEST_CASE|TEST_METHOD|BOOST_[A-Z]+_TEST_CASE|START_TEST)")) @block
(function_definition !type declarator: (function_declarator declarator: (identifier) @_macro
  parameters: (parameter_list . (parameter_declaration) @title .)) (#eq? @_macro "TEST")) @block
(function_definition !type declarator: (function_declarator declarator: (identifier) @name)
  (#match? @name "^(TEST(_F|_P|_CASE|_METHOD)?$|TYPED_TEST|GTEST_TEST|BOOST_[A-Z]+_TEST_CASE|START_TEST)")) @skip
((expression_statement (call_expression function: (identifier) @_macro
  arguments: (argument_list . (string_literal) @title))) @block . (compound_statement) @body @end
  (#match? @_macro "^(TEST_CASE|TEMPLATE_TEST_CASE|SCENARIO|SECTION|SUBCASE|GIVEN|WHEN|THEN|TEST_SUITE)"))

; In a block, `Lock held(mutex);` makes an object, though it reads like a prototype.
(compound_statement (declaration declarator: (_) @declarator) @skip)
(class_specifier name: (_) @name body: (_)) @class
(namespace_definition name: (_) @name) @class
(function_definition declarator: (_) @declarator (field_initializer_list) @body) @function
(field_declaration declarator: (_) @declarator) @function
(function_definition declarator: (operator_cast type: (_) @name)) @function
(field_declaration (storage_class_specifier) declarator: (field_identifier) @name default_value: (_)) @value
(alias_declaration name: (_) @name) @value
(concept_definition name: (_) @name) @value

(call_expression function: [
  (template_function name: (_) @call)
  (field_expression argument: (_) @receiver field: (template_method name: (_) @call))
  (qualified_identifier scope: (_) @receiver name: [
    (identifier) @call (template_function name: (_) @call)])
  (qualified_identifier name: (qualified_identifier scope: (_) @receiver name: [
    (identifier) @call (template_function name: (_) @call)]))])
(new_expression type: [(type_identifier) @call (template_type name: (_) @call)])
(base_class_clause [
  (type_identifier) @base
  (template_type name: (_) @base)
  (qualified_identifier name: [(type_identifier) @base (template_type name: (_) @base)])])
(qualified_identifier scope: (_) @receiver name: [(type_identifier) @use (template_type name: (_) @use)])
