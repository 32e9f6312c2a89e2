(comment) @comment

; The items of an array are rows of data, so their keys are not definitions.
(document (object (pair key: (_) @title) @key))
(document (object (pair value: (object (pair key: (_) @title) @key))))
(document (object (pair value: (object (pair value: (object (pair key: (_) @title) @key))))))
(document (object (pair value: (object (pair value: (object (pair value: (object (pair key: (_) @title) @key))))))))
(document (object (pair value: (object (pair value: (object (pair value: (object (pair value: (object
  (pair key: (_) @title) @key))))))))))
