; C's patterns follow these. A method is named by the first word of its selector.
(class_interface "@interface" . (identifier) @name) @unit
(class_implementation "@implementation" . (identifier) @name) @unit
(protocol_declaration "@protocol" . (identifier) @name) @unit
(method_definition (method_type) . (identifier) @name (compound_statement) @body) @function
(method_declaration (method_type) . (identifier) @name) @function
(property_declaration (struct_declaration (struct_declarator (_) @declarator))) @field

(message_expression receiver: (_) @receiver . method: (identifier) @call)
(class_interface superclass: (_) @base)
