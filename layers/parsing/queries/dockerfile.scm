(comment) @comment

(from_instruction as: (_) @title) @class @section
(from_instruction (image_spec name: (_) @title) !as) @key @section
(arg_pair name: (_) @name) @value
(env_pair name: (_) @name) @value

(from_instruction (image_spec name: (_) @base))
