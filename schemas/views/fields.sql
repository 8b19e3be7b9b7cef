-- One row for each field of a cell in the format `json`. `n_gold` and `n_predicted` count values.
-- Precision is null if no answer has a value there, and recall if no gold has.
FROM $fields
