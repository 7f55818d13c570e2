//! Uploading structs as columns.

use cumirror::{Mirror, Mirrored};

use crate::Bench;
use crate::lane::assert_on_device;
use crate::race::{Unit, print_row, race};

const LEN: usize = 1_000_000;

#[derive(Mirror, Clone, Copy, Default, PartialEq)]
struct Body {
    x: u32,
    y: u32,
    z: u32,
    mass: u32,
    u: u32,
    v: u32,
    w: u32,
    charge: u32,
}

#[derive(Mirror, Default, PartialEq)]
struct Swarm {
    #[mirror(soa)]
    bodies: Vec<Body>,
}

/// One pass over the structs, straight into pinned memory.
fn transpose(bodies: &[Body], words: &mut [u32]) {
    let mut columns = words.chunks_exact_mut(bodies.len());
    let [x, y, z, mass, u, v, w, charge] = [(); 8].map(|()| columns.next().unwrap());
    for (i, body) in bodies.iter().enumerate() {
        (x[i], y[i], z[i], mass[i]) = (body.x, body.y, body.z, body.mass);
        (u[i], v[i], w[i], charge[i]) = (body.u, body.v, body.w, body.charge);
    }
}

/// The peers transpose by hand, and then send all the columns in one copy.
pub fn upload(bench: &Bench) {
    let (context, stream) = (&bench.mirrors.context, &bench.mirrors.streams[0]);
    // The columns, end to end, count up from 0.
    let body = |index| {
        let [x, y, z, mass, u, v, w, charge] =
            std::array::from_fn(|column| (column * LEN + index) as u32);
        Body {
            x,
            y,
            z,
            mass,
            u,
            v,
            w,
            charge,
        }
    };
    let swarm = Swarm {
        bodies: (0..LEN).map(body).collect(),
    };
    let mut twin = Mirrored::new(
        context,
        &Swarm {
            bodies: vec![Body::default(); LEN],
        },
    )
    .unwrap();
    let mut lanes: Vec<_> = bench
        .peers
        .iter()
        .map(|peer| peer.lane(0, 8 * LEN))
        .collect();
    let seconds = race(1 + lanes.len(), |each| match each.checked_sub(1) {
        None => {
            twin.copy_from(&swarm, stream).unwrap();
            twin.copy_to_device(stream).unwrap();
            twin.wait().unwrap();
        }
        Some(peer) => {
            lanes[peer].write(&|words| transpose(&swarm.bodies, words));
            lanes[peer].upload();
            lanes[peer].wait();
        }
    });
    bench.mirrors.assert_on_device(&twin, &swarm);
    lanes
        .iter_mut()
        .for_each(|lane| assert_on_device(&mut **lane, 0));
    let case = "Upload a million 32-byte structs as columns";
    print_row(
        case,
        Unit::Rate(size_of_val(&swarm.bodies[..])),
        &seconds,
        Some(2.0),
    );
}
