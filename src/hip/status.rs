//! `hipError_t`: its values, names and descriptions. They are the same in HIP 5, 6 and 7.

use std::ffi::CStr;

/// A `hipError_t`. A program may pass any number as one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Status(pub i32);

macro_rules! errors {
    ($($name:ident = $number:literal, $text:literal;)*) => {
        #[expect(non_upper_case_globals, dead_code, reason = "HIP's own names, of which only some are returned")]
        impl Status {
            pub const Success: Self = Self(0);
            $(pub const $name: Self = Self($number);)*
        }

        impl Status {
            /// The name and the description, if the number has a meaning.
            pub fn words(self) -> Option<[&'static CStr; 2]> {
                let (name, text) = match self.0 {
                    0 => ("hipSuccess\0", c"no error"),
                    $($number => (concat!("hipError", stringify!($name), "\0"), $text),)*
                    _ => return None,
                };
                Some([CStr::from_bytes_with_nul(name.as_bytes()).ok()?, text])
            }
        }
    };
}

errors! {
    InvalidValue = 1, c"invalid argument";
    OutOfMemory = 2, c"out of memory";
    NotInitialized = 3, c"the runtime could not start";
    Deinitialized = 4, c"the runtime is shutting down";
    ProfilerDisabled = 5, c"the profiler is disabled";
    ProfilerNotInitialized = 6, c"the profiler is not set up";
    ProfilerAlreadyStarted = 7, c"the profiler is already running";
    ProfilerAlreadyStopped = 8, c"the profiler is not running";
    InvalidConfiguration = 9, c"invalid launch configuration";
    InvalidPitchValue = 12, c"invalid pitch";
    InvalidSymbol = 13, c"invalid device symbol";
    InvalidDevicePointer = 17, c"invalid device pointer";
    InvalidMemcpyDirection = 21, c"invalid direction for a copy";
    InsufficientDriver = 35, c"the driver is too old";
    MissingConfiguration = 52, c"the launch has no configuration";
    PriorLaunchFailure = 53, c"an earlier launch failed";
    InvalidDeviceFunction = 98, c"invalid device function";
    NoDevice = 100, c"there is no device";
    InvalidDevice = 101, c"invalid device number";
    InvalidImage = 200, c"invalid code object";
    InvalidContext = 201, c"invalid context";
    ContextAlreadyCurrent = 202, c"the context is already current";
    MapFailed = 205, c"mapping failed";
    UnmapFailed = 206, c"unmapping failed";
    ArrayIsMapped = 207, c"the array is mapped";
    AlreadyMapped = 208, c"the resource is already mapped";
    NoBinaryForGpu = 209, c"there is no code that the device can run";
    AlreadyAcquired = 210, c"the resource is already acquired";
    NotMapped = 211, c"the resource is not mapped";
    NotMappedAsArray = 212, c"the resource is not mapped as an array";
    NotMappedAsPointer = 213, c"the resource is not mapped as a pointer";
    ECCNotCorrectable = 214, c"a memory error could not be corrected";
    UnsupportedLimit = 215, c"the device has no such limit";
    ContextAlreadyInUse = 216, c"another thread is using the context";
    PeerAccessUnsupported = 217, c"the devices cannot reach each other";
    InvalidKernelFile = 218, c"invalid kernel file";
    InvalidGraphicsContext = 219, c"invalid graphics context";
    InvalidSource = 300, c"invalid kernel source";
    FileNotFound = 301, c"file not found";
    SharedObjectSymbolNotFound = 302, c"a shared object lacks a symbol";
    SharedObjectInitFailed = 303, c"a shared object could not start";
    OperatingSystem = 304, c"a system call failed";
    InvalidHandle = 400, c"invalid handle";
    IllegalState = 401, c"the call is not allowed in this state";
    NotFound = 500, c"there is no symbol of that name";
    NotReady = 600, c"the work is not done yet";
    IllegalAddress = 700, c"a kernel used an illegal address";
    LaunchOutOfResources = 701, c"the launch needs too many resources";
    LaunchTimeOut = 702, c"the launch ran out of time";
    PeerAccessAlreadyEnabled = 704, c"peer access is already on";
    PeerAccessNotEnabled = 705, c"peer access is off";
    SetOnActiveProcess = 708, c"the device is already in use";
    ContextIsDestroyed = 709, c"the context was destroyed";
    Assert = 710, c"an assertion failed in a kernel";
    HostMemoryAlreadyRegistered = 712, c"the memory is already registered";
    HostMemoryNotRegistered = 713, c"the memory is not registered";
    LaunchFailure = 719, c"a kernel failed";
    CooperativeLaunchTooLarge = 720, c"the cooperative launch is too large";
    NotSupported = 801, c"operation not supported";
    StreamCaptureUnsupported = 900, c"the call cannot be captured";
    StreamCaptureInvalidated = 901, c"an earlier error ended the capture";
    StreamCaptureMerge = 902, c"the call would merge two captures";
    StreamCaptureUnmatched = 903, c"the capture began in another stream";
    StreamCaptureUnjoined = 904, c"the capture has work that was not joined";
    StreamCaptureIsolation = 905, c"the call would depend on work outside the capture";
    StreamCaptureImplicit = 906, c"the default stream would depend on a capture";
    CapturedEvent = 907, c"the event belongs to a capture";
    StreamCaptureWrongThread = 908, c"the capture began in another thread";
    GraphExecUpdateFailure = 910, c"the graph cannot be updated";
    InvalidChannelDescriptor = 911, c"invalid channel descriptor";
    InvalidTexture = 912, c"invalid texture";
    Unknown = 999, c"unknown error";
    RuntimeMemory = 1052, c"a memory call of the runtime failed";
    RuntimeOther = 1053, c"a call of the runtime failed";
}
