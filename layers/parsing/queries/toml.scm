(comment) @comment

(table . (_) @title) @key
(table_array_element . (_) @title) @key
(pair . (_) @title) @key
