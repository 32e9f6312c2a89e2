(field_definition property: (_) @name value: [
  (arrow_function body: (_) @body) (function_expression body: (_) @body)]) @function
(field_definition property: (_) @name value: (call_expression) @wrapped) @function
(field_definition property: (_) @name) @field
(class_heritage [(identifier) @base (member_expression object: (_) @receiver property: (_) @base)])
