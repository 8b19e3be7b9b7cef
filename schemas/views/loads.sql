-- One row for each level of concurrency in each `load` test.
SELECT * FROM $loads
