"""Private. Changes to a prompt that keep its meaning. Each module adds one to `PERTURBATIONS`."""
