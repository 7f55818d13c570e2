"""Makes a map for each cluster of a label array, reading each image once.

    python cluster_maps.py particles.star analyze.24/kmeans20/labels.pkl

The labels are one for each particle, as `cryodrgn analyze` saves them. A pickle can run any code,
so open only your own.
"""

import argparse
import pickle
from pathlib import Path

import cumirror_reconstruct as cr

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("table", type=Path)
parser.add_argument("labels", type=Path)
parser.add_argument("--ind", type=Path, help="the pickle of the rows that cryoDRGN was trained on")
parser.add_argument(
    "--o", type=Path, default="cluster.mrc", help="each label is added to this name"
)
arguments = parser.parse_args()

particles = cr.read_particles(arguments.table)
if arguments.ind:
    particles = particles[pickle.loads(arguments.ind.read_bytes())]
labels = pickle.loads(arguments.labels.read_bytes())

results = cr.reconstruct(particles, by=labels, ctf=True, halves=True)
results.save(arguments.o)
for label, result in results.items():
    resolution = f"{result.resolution:.1f} Å" if result.resolution else "no resolution"
    print(f"Cluster {label}: {result.particles} particles, {resolution}")
