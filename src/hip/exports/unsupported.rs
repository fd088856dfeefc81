//! The calls that do not work. Each fails, and says so the first time.

use std::ffi::{c_char, c_int};

use crate::error::report;
use crate::status::Status;

/// `HIPRTC_ERROR_INTERNAL_ERROR`. hipRTC has its own statuses, and none for a missing feature.
const RTC_ERROR: Status = Status(11);

fn refuse(call: &str) -> Status {
    report(call, || Err(Status::NotSupported.because("this call is not supported")))
}

/// Exports functions that ignore their arguments, refuse, and return the given value.
macro_rules! refused {
    ($value:expr => $result:ty; $($version:literal: $($name:ident)*;)*) => {$($(
        export!($version fn $name() -> $result {
            refuse(stringify!($name));
            $value
        });
    )*)*};
}

refused! {
    Status::NotSupported => Status;
    "4.2":
        _Z22hipCreateSurfaceObjectPP13__hip_surfacePK15hipResourceDesc _Z23hipDestroySurfaceObjectP13__hip_surface
        _ZN8hip_impl22hipLaunchKernelGGLImplEmRK4dim3S2_jP12ihipStream_tPPv __hipGetPCH __hipRegisterSurface
        __hipRegisterTexture hipArray3DCreate hipArrayCreate hipBindTexture hipBindTexture2D hipBindTextureToArray
        hipBindTextureToMipmappedArray hipCreateSurfaceObject hipCreateTextureObject hipCtxDisablePeerAccess
        hipCtxEnablePeerAccess hipCtxGetApiVersion hipCtxGetCacheConfig hipCtxGetFlags hipCtxGetSharedMemConfig
        hipCtxSetCacheConfig hipCtxSetSharedMemConfig hipDestroySurfaceObject hipDestroyTextureObject
        hipDeviceDisablePeerAccess hipDeviceEnablePeerAccess hipDeviceGetByPCIBusId hipDeviceGetP2PAttribute
        hipDeviceGetSharedMemConfig hipDeviceGetTexture1DLinearMaxWidth hipDevicePrimaryCtxReset
        hipDevicePrimaryCtxSetFlags hipDeviceSetSharedMemConfig hipDrvMemcpy3D hipDrvMemcpy3DAsync
        hipExtGetLinkTypeAndHopCount hipExtLaunchMultiKernelMultiDevice hipExtStreamCreateWithCUMask
        hipExtStreamGetCUMask hipFreeArray hipFreeMipmappedArray hipGetChannelDesc hipGetMipmappedArrayLevel
        hipGetTextureAlignmentOffset hipGetTextureObjectResourceDesc hipGetTextureObjectResourceViewDesc
        hipGetTextureObjectTextureDesc hipGetTextureReference hipInitActivityCallback hipIpcCloseMemHandle
        hipIpcGetEventHandle hipIpcGetMemHandle hipIpcOpenEventHandle hipIpcOpenMemHandle hipLaunchCooperativeKernel
        hipLaunchCooperativeKernelMultiDevice hipMalloc3D hipMalloc3DArray hipMallocArray hipMallocMipmappedArray
        hipMemPtrGetInfo hipMemRangeGetAttribute hipMemRangeGetAttributes hipMemcpy2DFromArray hipMemcpy2DFromArrayAsync
        hipMemcpy2DToArray hipMemcpy3D hipMemcpy3DAsync hipMemcpyAtoH hipMemcpyFromArray hipMemcpyHtoA hipMemcpyParam2D
        hipMemcpyParam2DAsync hipMemcpyToArray hipMemset3D hipMemset3DAsync hipMipmappedArrayCreate
        hipMipmappedArrayDestroy hipMipmappedArrayGetLevel hipModuleGetTexRef hipPointerSetAttribute hipProfilerStart
        hipProfilerStop hipRegisterActivityCallback hipRegisterApiCallback hipRemoveActivityCallback
        hipRemoveApiCallback hipStreamAttachMemAsync hipTexObjectCreate hipTexObjectDestroy hipTexObjectGetResourceDesc
        hipTexObjectGetResourceViewDesc hipTexObjectGetTextureDesc hipTexRefGetAddress hipTexRefGetAddressMode
        hipTexRefGetArray hipTexRefGetBorderColor hipTexRefGetFilterMode hipTexRefGetFlags hipTexRefGetFormat
        hipTexRefGetMaxAnisotropy hipTexRefGetMipMappedArray hipTexRefGetMipmapFilterMode hipTexRefGetMipmapLevelBias
        hipTexRefGetMipmapLevelClamp hipTexRefSetAddress hipTexRefSetAddress2D hipTexRefSetAddressMode hipTexRefSetArray
        hipTexRefSetBorderColor hipTexRefSetFilterMode hipTexRefSetFlags hipTexRefSetFormat hipTexRefSetMaxAnisotropy
        hipTexRefSetMipmapFilterMode hipTexRefSetMipmapLevelBias hipTexRefSetMipmapLevelClamp hipTexRefSetMipmappedArray
        hipUnbindTexture;
    "4.3":
        hipArrayDestroy hipDestroyExternalMemory hipDestroyExternalSemaphore hipDrvMemcpy2DUnaligned
        hipExternalMemoryGetMappedBuffer hipExternalMemoryGetMappedMipmappedArray hipGLGetDevices hipGraphAddKernelNode
        hipGraphAddMemcpyNode hipGraphAddMemcpyNode1D hipGraphAddMemsetNode hipGraphCreate hipGraphDestroy
        hipGraphExecDestroy hipGraphInstantiate hipGraphLaunch hipGraphicsGLRegisterBuffer hipGraphicsMapResources
        hipGraphicsResourceGetMappedPointer hipGraphicsUnmapResources hipGraphicsUnregisterResource
        hipImportExternalMemory hipImportExternalSemaphore hipMemcpy2DToArrayAsync hipSignalExternalSemaphoresAsync
        hipStreamBeginCapture hipStreamEndCapture hipWaitExternalSemaphoresAsync;
    "4.4":
        hipGraphAddDependencies hipGraphAddEmptyNode hipGraphExecKernelNodeSetParams hipGraphGetNodes
        hipGraphGetRootNodes hipGraphKernelNodeGetParams hipGraphKernelNodeSetParams hipGraphMemcpyNodeGetParams
        hipGraphMemcpyNodeSetParams hipGraphMemsetNodeGetParams hipGraphMemsetNodeSetParams hipStreamWaitValue32
        hipStreamWaitValue64 hipStreamWriteValue32 hipStreamWriteValue64;
    "4.5":
        hipDeviceGetGraphMemAttribute hipDeviceGraphMemTrim hipDeviceSetGraphMemAttribute hipGraphAddChildGraphNode
        hipGraphAddEventRecordNode hipGraphAddEventWaitNode hipGraphAddHostNode hipGraphAddMemcpyNodeFromSymbol
        hipGraphAddMemcpyNodeToSymbol hipGraphChildGraphNodeGetGraph hipGraphClone hipGraphDestroyNode
        hipGraphEventRecordNodeGetEvent hipGraphEventRecordNodeSetEvent hipGraphEventWaitNodeGetEvent
        hipGraphEventWaitNodeSetEvent hipGraphExecChildGraphNodeSetParams hipGraphExecEventRecordNodeSetEvent
        hipGraphExecEventWaitNodeSetEvent hipGraphExecHostNodeSetParams hipGraphExecMemcpyNodeSetParams
        hipGraphExecMemcpyNodeSetParams1D hipGraphExecMemcpyNodeSetParamsFromSymbol
        hipGraphExecMemcpyNodeSetParamsToSymbol hipGraphExecMemsetNodeSetParams hipGraphExecUpdate hipGraphGetEdges
        hipGraphHostNodeGetParams hipGraphHostNodeSetParams hipGraphInstantiateWithFlags hipGraphMemcpyNodeSetParams1D
        hipGraphMemcpyNodeSetParamsFromSymbol hipGraphMemcpyNodeSetParamsToSymbol hipGraphNodeFindInClone
        hipGraphNodeGetDependencies hipGraphNodeGetDependentNodes hipGraphNodeGetType hipGraphRemoveDependencies
        hipGraphicsGLRegisterImage hipGraphicsSubResourceGetMappedArray hipStreamUpdateCaptureDependencies;
    "5.0":
        hipDrvPointerGetAttributes hipGraphKernelNodeGetAttribute hipGraphKernelNodeSetAttribute
        hipThreadExchangeStreamCaptureMode;
    "5.1":
        hipDeviceGetDefaultMemPool hipDeviceGetMemPool hipDeviceSetMemPool hipMallocFromPoolAsync hipMemAddressFree
        hipMemAddressReserve hipMemCreate hipMemExportToShareableHandle hipMemGetAccess hipMemGetAllocationGranularity
        hipMemGetAllocationPropertiesFromHandle hipMemImportFromShareableHandle hipMemMap hipMemMapArrayAsync
        hipMemPoolCreate hipMemPoolDestroy hipMemPoolExportPointer hipMemPoolExportToShareableHandle hipMemPoolGetAccess
        hipMemPoolGetAttribute hipMemPoolImportFromShareableHandle hipMemPoolImportPointer hipMemPoolSetAccess
        hipMemPoolSetAttribute hipMemPoolTrimTo hipMemRelease hipMemRetainAllocationHandle hipMemSetAccess hipMemUnmap;
    "5.2":
        hipLaunchCooperativeKernel_spt hipMemcpy2DFromArray_spt hipMemcpy2DToArray_spt hipMemcpy3D_spt hipMemset3D_spt;
    "5.3":
        hipGraphAddExternalSemaphoresSignalNode hipGraphAddExternalSemaphoresWaitNode hipGraphDebugDotPrint
        hipGraphExecExternalSemaphoresSignalNodeSetParams hipGraphExecExternalSemaphoresWaitNodeSetParams
        hipGraphExternalSemaphoresSignalNodeGetParams hipGraphExternalSemaphoresSignalNodeSetParams
        hipGraphExternalSemaphoresWaitNodeGetParams hipGraphExternalSemaphoresWaitNodeSetParams
        hipGraphKernelNodeCopyAttributes hipGraphLaunch_spt hipGraphNodeGetEnabled hipGraphNodeSetEnabled
        hipGraphReleaseUserObject hipGraphRetainUserObject hipGraphUpload hipMemcpy2DFromArrayAsync_spt
        hipMemcpy2DToArrayAsync_spt hipMemcpy3DAsync_spt hipMemcpyFromArray_spt hipMemset3DAsync_spt
        hipRegisterTracerCallback hipStreamBeginCapture_spt hipStreamEndCapture_spt
        hipUserObjectCreate hipUserObjectRelease hipUserObjectRetain;
    "5.5":
        hipGraphAddMemAllocNode hipGraphAddMemFreeNode hipGraphAddNode hipGraphMemAllocNodeGetParams
        hipGraphMemFreeNodeGetParams hipModuleLaunchCooperativeKernel hipModuleLaunchCooperativeKernelMultiDevice;
    "5.6":
        hipArray3DGetDescriptor hipArrayGetDescriptor hipArrayGetInfo hipDrvGraphAddMemcpyNode hipDrvGraphAddMemsetNode;
    "6.0":
        hipDrvGraphMemcpyNodeGetParams hipDrvGraphMemcpyNodeSetParams;
    "6.1":
        hipGraphInstantiateWithParams hipStreamBeginCaptureToGraph;
    "6.2":
        hipDrvGraphAddMemFreeNode hipDrvGraphExecMemcpyNodeSetParams hipDrvGraphExecMemsetNodeSetParams
        hipGraphExecGetFlags hipGraphExecNodeSetParams hipGraphNodeSetParams hipMemcpy2DArrayToArray hipMemcpyAtoA
        hipMemcpyAtoD hipMemcpyAtoHAsync hipMemcpyDtoA hipMemcpyHtoAAsync hipSetValidDevices;
    "6.4":
        hipGraphAddBatchMemOpNode hipGraphBatchMemOpNodeGetParams hipGraphBatchMemOpNodeSetParams
        hipGraphExecBatchMemOpNodeSetParams hipLinkAddData hipLinkAddFile hipLinkComplete hipLinkCreate hipLinkDestroy
        hipStreamBatchMemOp;
    "6.5":
        hipDrvLaunchKernelEx hipMemGetHandleForAddressRange;
    "7.1":
        hipGetDriverEntryPoint hipGetDriverEntryPoint_spt hipMemAdvise_v2 hipMemPrefetchAsync_v2 hipMemcpy3DBatchAsync
        hipMemcpy3DPeer hipMemcpy3DPeerAsync hipMemcpyBatchAsync hipMemsetD2D16 hipMemsetD2D16Async hipMemsetD2D32
        hipMemsetD2D32Async hipMemsetD2D8 hipMemsetD2D8Async hipModuleGetFunctionCount hipStreamGetAttribute
        hipStreamGetId hipStreamSetAttribute;
    "7.2":
        hipLibraryGetKernel hipLibraryGetKernelCount hipLibraryLoadData hipLibraryLoadFromFile hipLibraryUnload
        hipStreamCopyAttributes;
}

refused! {
    RTC_ERROR => Status;
    "4.2":
        hiprtcAddNameExpression hiprtcCompileProgram hiprtcCreateProgram hiprtcDestroyProgram hiprtcGetCode
        hiprtcGetCodeSize hiprtcGetLoweredName hiprtcGetProgramLog hiprtcGetProgramLogSize hiprtcLinkAddData
        hiprtcLinkAddFile hiprtcLinkComplete hiprtcLinkCreate hiprtcLinkDestroy hiprtcVersion;
    "5.3":
        hiprtcGetBitcode hiprtcGetBitcodeSize;
}

refused! {
    c"not supported".as_ptr() => *const c_char;
    "4.2": hipApiName hipGetCmdName hiprtcGetErrorString;
    "4.5": amd_dbgapi_get_build_name amd_dbgapi_get_git_hash;
}

refused! {
    0 => usize;
    "4.2": hipEnableActivityCallback;
    "4.5": amd_dbgapi_get_build_id;
}

/// `hipChannelFormatDesc`. Making one cannot fail, though every call that takes one does.
#[repr(C)]
struct Channels([c_int; 5]);

export!("4.2" fn hipCreateChannelDesc(x: c_int, y: c_int, z: c_int, w: c_int, kind: c_int) -> Channels {
    Channels([x, y, z, w, kind])
});
