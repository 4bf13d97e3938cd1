"""Programs that make the benchmarks' inputs. They share no code with training's augmentation."""
