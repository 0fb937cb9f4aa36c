// Works in a second thread, under burn::outer and burn::inner.
use std::collections::BTreeMap;
use std::io::{self, BufRead};

#[inline(never)]
fn inner(round: u64) -> usize {
    let words: BTreeMap<String, u64> = (0..1000).map(|n| (format!("{}", n * round), n)).collect();
    words.len()
}

#[inline(never)]
fn outer() -> usize {
    (1..1500).map(inner).sum()
}

fn main() {
    println!("ready");
    io::stdin().lock().lines().next();
    let words = std::thread::spawn(outer).join().unwrap();
    println!("truth {{\"words\": {}}}", words);
}
