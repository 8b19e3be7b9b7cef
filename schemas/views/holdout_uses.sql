-- One row for each use of a private benchmark, with the endpoint that saw it. `role` is candidate,
-- judge, paraphraser or load. `sent` is false where stored responses were scored again. A row is
-- written before anything is sent, and stays when its run is killed or pruned.
SELECT * EXCLUDE (item_ids), len(item_ids) AS n_items, item_ids FROM $holdout_uses
