; SCSS reads these patterns too, after its own.
(comment) @comment

; A rule goes by each of its selectors, and by each class in them.
((class_selector "." . (class_name) @title) @key (#set! prefix ".") (#set! extent "rule_set"))
((id_selector (id_name) @title) @key (#set! prefix "#") (#set! extent "rule_set"))
(rule_set (selectors (_) @title) (block) @body (#not-match? @title "^[.#][A-Za-z0-9_-]+$")) @key
(keyframes_statement (keyframes_name) @title (keyframe_block_list) @body) @key
(media_statement . (_) @title (block) @body) @key
(declaration (property_name) @title (#match? @title "^--")) @field

(import_statement (string_value) @module)
