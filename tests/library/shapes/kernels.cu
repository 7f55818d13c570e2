// kernels.rs has the same kernels as closures, and model.rs says what a walk does. One thread works.

#include "kernels.h"

using cumirror::Buffer;
using u32 = unsigned int;
using u64 = unsigned long long;

#define KERNEL extern "C" __global__ void

enum List : u32 { MESHES, SPARE, NEIGHBOURS, ALL };

// With an amount of 0 it writes nothing.
struct Walk {
    u64 hash;
    u32 amount;

    __device__ void see(u64 number) { hash = hash * 1000003 + number + 1; }

    template <class T> __device__ void number(T& number) {
        see(number);
        if (amount) number += amount;
    }
    __device__ void visit(u32& word) { number(word); }
    __device__ void visit(unsigned short& word) { number(word); }
    __device__ void visit(char& letter) { visit(reinterpret_cast<unsigned char&>(letter)); }
    __device__ void visit(unsigned char& letter) {
        see(letter);
        if (amount) letter = 'a' + (letter + amount % 26) % 26;
    }

    template <class T> __device__ __noinline__ void some(Buffer<T> items, u64 start, u64 end) {
        see(end - start);
#pragma unroll 1
        for (u64 i = start; i < end; i++) visit(items[i]);
    }
    template <class T> __device__ void visit(Buffer<T> items) { some(items, 0, items.len); }

    __device__ void visit(cumirror::Option<u32>& limit) {
        see(bool(limit));
        if (limit) visit(*limit);
        if (amount % 2) limit ? limit.reset() : limit.set(amount);
    }

    __device__ __noinline__ void visit(Material& material) {
        see(u32(material.tag));
        switch (material.tag) {
            case Material::Tag::Matte:
                for (u32& word : material.Matte.albedo) visit(word);
                break;
            case Material::Tag::Glass:
                see(material.Glass._0), see(material.Glass._1 >> 1);
                if (amount % 2) material.tag = Material::Tag::Mirror;
                break;
            case Material::Tag::Mirror:
                if (amount % 2) material.tag = Material::Tag::Glass, material.Glass = {7, amount};
        }
    }

    __device__ void visit(Outline& outline) {
        see(u32(outline.tag));
        if (outline.tag == Outline::Tag::Path) visit(outline.Path._0);
        if (outline.tag == Outline::Tag::Named) visit(outline.Named.name), visit(outline.Named.weight);
    }

    __device__ __noinline__ void visit(Mesh& mesh) {
        visit(mesh.name), visit(mesh.scale), visit(mesh.vertices), visit(mesh.faces);
        visit(mesh.material), visit(mesh.parent), visit(mesh.outline);
    }

    __device__ void visit(Props& props) {
        visit(props.range._0), visit(props.range._1), see(props.camera.on), visit(props.camera.eye[2]);
        visit(props.palette), visit(props.title), visit(props.materials);
        visit(props.finish), visit(props.limit), visit(props.outline);
        see(bool(props.focus));
        if (props.focus) visit(*props.focus);
        see(bool(props.deep));
        if (props.deep) visit(props.deep);
        see(props.tags.len);
        for (u64 i = 0; i < props.tags.len; i++) {
            see(bool(props.tags[i]));
            if (props.tags[i]) visit(props.tags[i]);
        }
    }
};

__device__ __noinline__ u64 walk_scene(Scene& scene, u32 list, u32 start, u32 end, u32 amount) {
    Walk walk{0, amount};
    if (list == MESHES) walk.some(scene.meshes, start, end);
    if (list == SPARE) walk.some(scene.spare, start, end);
    if (list == NEIGHBOURS) walk.some(scene.neighbours, start, end);
    if (list == ALL) walk.visit(scene.meshes), walk.visit(scene.spare), walk.visit(scene.neighbours), walk.visit(scene.props);
    return walk.hash;
}

KERNEL walk(Scene scene, u32 list, u32 start, u32 end, u32 amount, Buffer<u64> out, u32 slot) {
    if (threadIdx.x == 0) out[slot] = walk_scene(scene, list, start, end, amount);
}

KERNEL walk_by_pointer(Scene* scene, u32 list, u32 start, u32 end, u32 amount, Buffer<u64> out, u32 slot) {
    if (threadIdx.x == 0) out[slot] = walk_scene(*scene, list, start, end, amount);
}

// Does what no kernel should.
KERNEL spoil(Scene* scene, u32 how) {
    if (threadIdx.x != 0) return;
    Mesh& mesh = scene->meshes[1];
    if (how == 0) scene->props.finish.tag = Material::Tag(9);
    if (how == 1) scene->props.limit.tag = 9;
    if (how == 2) scene->props.outline.tag = Outline::Tag(9);
    if (how == 3) scene->props.materials[0].tag = Material::Tag(9);
    if (how == 4) scene->props.title[0] = char(0xff);
    if (how == 5) mesh.material.tag = Material::Tag(9);
    if (how == 6) mesh.name[0] = char(0xff);
    if (how == 7) mesh.vertices = scene->neighbours[0] = {reinterpret_cast<u32*>(0xbad0), ~0ULL};
    if (how == 8) mesh.outline.tag = scene->props.outline.tag = Outline::Tag::Path;
}

KERNEL read_bytes(const unsigned char* from, Buffer<unsigned char> to) {
    for (u64 i = threadIdx.x; i < to.len; i += blockDim.x) to[i] = from[i];
}
