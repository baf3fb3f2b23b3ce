//! Finding ASCII letters and digits in either case. This is most of a search's time, and a regular expression takes
//! over twice as long, or more if the word begins like a common one.

/// How many places are tried at once.
const LANES: usize = 128;
/// A shorter one would be found on most lines.
const SHORTEST: usize = 3;
/// The bit in which an ASCII letter's cases differ.
const LOWER_CASE: u8 = 0x20;

pub struct Anchor(Vec<u8>);

impl Anchor {
    pub fn new(ascii: &str) -> Option<Self> {
        (ascii.len() >= SHORTEST).then(|| Self(ascii.into()))
    }

    /// Where it first is in `bytes`.
    pub fn find(&self, bytes: &[u8]) -> Option<usize> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has AVX2.
            return unsafe { self.scan_with_avx2(bytes) };
        }
        self.scan(bytes)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn scan_with_avx2(&self, bytes: &[u8]) -> Option<usize> {
        self.scan(bytes)
    }

    /// Compares the first, the middle and the last letter, in a loop that the compiler turns into vector code.
    #[inline(always)]
    fn scan(&self, bytes: &[u8]) -> Option<usize> {
        let length = self.0.len();
        let places = (bytes.len() + 1).checked_sub(length)?;
        let is_at = |&at: &usize| bytes[at..at + length].eq_ignore_ascii_case(&self.0);
        let offsets = [0, length / 2, length - 1];
        let [first, middle, last] = offsets.map(|offset| self.0[offset] | LOWER_CASE);
        let [firsts, middles, lasts] = offsets.map(|offset| bytes[offset..offset + places].as_chunks::<LANES>().0);
        for (index, ((a, b), c)) in firsts.iter().zip(middles).zip(lasts).enumerate() {
            let mut fits = [0; LANES];
            let mut any_fits = false;
            for lane in 0..LANES {
                let does_fit =
                    (a[lane] | LOWER_CASE == first) & (b[lane] | LOWER_CASE == middle) & (c[lane] | LOWER_CASE == last);
                fits[lane] = u8::from(does_fit);
                any_fits |= does_fit;
            }
            if any_fits && let Some(at) = memchr::memchr_iter(1, &fits).map(|lane| index * LANES + lane).find(is_at) {
                return Some(at);
            }
        }
        (places - places % LANES..places).find(is_at)
    }
}

#[test]
fn it_agrees_with_a_plain_search() {
    for seed in 0..500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let word: String = (0..rng.usize(3..7)).filter_map(|_| rng.choice(['a', 'b', 'A', '1'])).collect();
        let bytes: Vec<_> = (0..rng.usize(..700)).filter_map(|_| rng.choice(*b"abAB1\x11\xe1")).collect();
        let expected = bytes.windows(word.len()).position(|window| window.eq_ignore_ascii_case(word.as_bytes()));
        let anchor = Anchor::new(&word).unwrap();
        assert_eq!(anchor.find(&bytes), expected, "seed {seed}");
        assert_eq!(anchor.scan(&bytes), expected, "seed {seed}");
    }
}
