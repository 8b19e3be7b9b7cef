-- One row for each class of a cell in the format `label`. `n_gold` and `n_predicted` count samples.
-- Precision is null if no answer is the class, and recall if no gold is.
FROM $classes
