; SCSS reads these patterns too, after its own.
(comment) @comment

(rule_set (selectors (_) @title) (block) @body) @key
(keyframes_statement (keyframes_name) @title (keyframe_block_list) @body) @key
(media_statement . (_) @title (block) @body) @key
(declaration (property_name) @title (#match? @title "^--")) @field

(import_statement (string_value) @module)
