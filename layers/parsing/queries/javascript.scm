(field_definition property: (_) @name value: [
  (arrow_function body: (_) @body) (function_expression body: (_) @body)]) @function
(class_heritage [(identifier) @base (member_expression object: (_) @receiver property: (_) @base)])
