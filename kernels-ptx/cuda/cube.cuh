// Between a map and the padded cube whose spectrum is sliced. The cube is transformed in place.
#pragma once
#include "common.cuh"

// Undoes the fading that interpolation causes, and puts slices on the grey scale of a sum over voxels.
HELPER float gain_at(int3 from_centre, int cube_side, int side) {
  float turns = sqrtf(radius_squared(from_centre)) / cube_side;
  float sinc = turns == 0 ? 1 : sinpif(turns) / (3.14159265f * turns);
  return 1 / (sinc * sinc * side * side);
}

HELPER float& voxel_at(const CubeDevice& cube, int3 at) {
  return cube.points.as<float>()[size_t(at.z * cube.side + at.y) * (cube.side + 2) + at.x];
}

// This thread's voxel in the sections from `first` of a map of `side`, and where it lies in the
// cube, whose centre is voxel 0.
struct PaddedVoxel {
  bool exists;
  size_t index;
  int3 in_cube;
  float gain;

  HELPER PaddedVoxel(const CubeDevice& cube, int side, int first) {
    int3 at = thread_position();
    int3 from_centre = {at.x - side / 2, at.y - side / 2, first + at.z - side / 2};
    auto wrap = [&](int i) { return i < 0 ? i + cube.side : i; };
    exists = max(at.x, at.y) < side;
    index = size_t(at.z * side + at.y) * side + at.x;
    in_cube = {wrap(from_centre.x), wrap(from_centre.y), wrap(from_centre.z)};
    gain = gain_at(from_centre, cube.side, side);
  }
};

// The cube starts as zeros.
KERNEL(THREADS) pad_map(CubeDevice cube, const float* sections, int side, int first) {
  PaddedVoxel voxel(cube, side, first);
  if (voxel.exists) voxel_at(cube, voxel.in_cube) = voxel.gain * sections[voxel.index];
}

// The adjoint of `pad_map`.
KERNEL(THREADS) crop_map(float* sections, CubeDevice cube, int side, int first) {
  PaddedVoxel voxel(cube, side, first);
  if (voxel.exists) sections[voxel.index] = voxel.gain * voxel_at(cube, voxel.in_cube);
}

// On the planes x = 0 and Nyquist, which blockIdx.y tells apart, adds each point and the conjugate
// of its mate together. The inverse transform counts every other point twice by itself.
KERNEL(THREADS) fold_cube(CubeDevice cube) {
  int side = cube.side, row = thread_index(), y = row % side, z = row / side;
  int mate_row = (side - z) % side * side + (side - y) % side;
  if (z >= side || row > mate_row) return;
  auto on_plane = [&](int at) -> Complex& {
    return cube.points[size_t(at) * (side / 2 + 1) + blockIdx.y * (side / 2)];
  };
  Complex value = on_plane(row), mate = on_plane(mate_row);
  on_plane(row) = {value.re + mate.re, value.im - mate.im};
  on_plane(mate_row) = {value.re + mate.re, mate.im - value.im};
}
