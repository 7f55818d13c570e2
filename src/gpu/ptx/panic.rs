//! A panic ends its thread and leaves a report. A trap would end the whole context.

use std::arch::{asm, global_asm};
use std::panic::PanicInfo;

use super::hardware;
use crate::gpu::launch::Header;
use crate::reports::{REPORTS, Report, Reports, Totals};

// The handler cannot see the entry's argument, so each block keeps two words of it here.
global_asm!(".shared .align 16 .b8 cumirror_launch[16];");

/// `cumirror-build` takes this out of a kernel that cannot panic.
#[inline(always)]
pub fn note_launch(header: &Header) {
    // SAFETY: all threads write the same words.
    unsafe {
        asm!(
            "st.shared.v2.u64 [cumirror_launch], {{{}, {}}};",
            in(reg64) header.reports, in(reg64) header.identity, options(nomem, nostack)
        );
    }
}

/// It ignores the message, whose formatting would cost every kernel registers and a stack.
#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    let (file, line) = info.location().map_or(("", 1), |at| (at.file(), at.line()));
    report_and_exit(file, line)
}

#[inline(never)]
fn report_and_exit(file: &str, line: u32) -> ! {
    let [in_block, ..] = hardware::place();
    let (reports, identity): (*mut Reports, u64);
    // SAFETY: the entry left the note, and the stream keeps its reports and totals alive.
    unsafe {
        asm!(
            "ld.shared.v2.u64 {{{}, {}}}, [cumirror_launch];",
            out(reg64) reports, out(reg64) identity, options(nostack)
        );
        report(reports, identity, file.as_bytes(), line);
        // This thread owes the count of a reduction its block, or the next launch would find it wrong.
        if identity & 1 == 1 && in_block[0] | in_block[1] == 0 {
            let totals = std::ptr::with_exposed_provenance_mut::<Totals>((*reports).totals);
            hardware::finish_block(&raw mut (*totals).finished);
        }
        asm!("exit;", options(noreturn, nostack))
    }
}

/// Fills a free entry, unless another thread of the launch has taken one.
///
/// # Safety
///
/// `reports` are the stream's.
#[inline(always)]
unsafe fn report(reports: *mut Reports, identity: u64, file: &[u8], line: u32) {
    // SAFETY: an entry is written only by the thread that took it, and read only once it has a line.
    unsafe {
        let mut entry = (&raw mut (*reports).entries).cast::<Report>();
        let end = entry.add(REPORTS);
        loop {
            if entry == end {
                (&raw mut (*reports).has_overflowed).write_volatile(1);
                break;
            }
            let mut owner = (&raw const (*entry).identity).read_volatile();
            if owner == 0 {
                owner = hardware::compare_and_swap(&raw mut (*entry).identity, 0, identity);
            }
            if owner == identity {
                return;
            }
            if owner == 0 {
                let len = file.len().min(size_of_val(&(*entry).file));
                let (from, to) = (
                    file.as_ptr().add(file.len() - len),
                    (&raw mut (*entry).file).cast::<u8>(),
                );
                std::ptr::copy_nonoverlapping(from, to, len);
                (*entry).file_len = len as u32;
                publish(&raw mut (*entry).line, line);
                break;
            }
            entry = entry.add(1);
        }
        publish(&raw mut (*reports).has_news, 1);
    }
}

/// Writes a word that the host sees only after this thread's earlier writes. A fence would do that too,
/// but in a kernel that has one, ptxas waits for the result of every atomic, used or not.
///
/// # Safety
///
/// The word may be written.
#[inline(always)]
unsafe fn publish(at: *mut u32, value: u32) {
    // SAFETY: the caller's promise.
    unsafe { asm!("st.release.sys.b32 [{}], {};", in(reg64) at, in(reg32) value, options(nostack)) }
}
